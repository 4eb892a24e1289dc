#include "forest/every_cut.hpp"

#include <bit>

#include "simd/dispatch.hpp"

namespace survrelief {

EveryCut::EveryCut(const TrainingData& data, NodeStatistics& statistics, const RunContext& run)
    : data_(data),
      statistics_(statistics),
      run_(run),
      occupied_(ceil_div(data.n_rows(), 64), 0),
      occupied_words_(ceil_div(std::ssize(occupied_), 64), 0),
      row_of_rank_(data.n_rows()),
      sorted_(data.n_rows()),
      open_(data.n_rows() + 1) {}

void EveryCut::search(std::int32_t feature, const ScanColumn& column, BestSplit& best) {
  sort_rows(feature);
  const NodeRows& node = statistics_.node();
  Index n_present = node.n;
  while (n_present > 0 && std::isnan(column.values[node.position[sorted_[n_present - 1]]]))
    --n_present;
  if (n_present == 0) return;
  for (const bool missing_left : {false, true}) {
    const Index n_open = list_candidates(column.values, n_present, missing_left);
    prune_until_done(feature, column, missing_left, n_open, best);
    if (n_present == node.n) break;
  }
}

/// Ranks are distinct and known in advance, so marking them in a bitmap sorts in linear time.
void EveryCut::sort_rows(std::int32_t feature) {
  const NodeRows& node = statistics_.node();
  const std::int32_t* ranks = data_.ranks(feature);
  const bool is_sparse = std::ssize(occupied_) > node.n;
  for (std::int32_t i = 0; i < node.n; ++i) {
    const auto rank = static_cast<std::uint32_t>(ranks[node.position[i]]);
    row_of_rank_[rank] = i;
    occupied_[rank / 64] |= std::uint64_t{1} << (rank % 64);
    if (is_sparse) occupied_words_[rank / 4096] |= std::uint64_t{1} << (rank / 64 % 64);
  }
  std::int32_t* next = sorted_.data();
  const auto drain = [&](Index word) {
    for (auto bits = std::exchange(occupied_[word], 0); bits != 0; bits &= bits - 1) {
      *next++ = row_of_rank_[word * 64 + std::countr_zero(bits)];
    }
  };
  if (!is_sparse) {
    for (Index word = 0; word < std::ssize(occupied_); ++word) drain(word);
    return;
  }
  for (Index group = 0; group < std::ssize(occupied_words_); ++group) {
    for (auto bits = std::exchange(occupied_words_[group], 0); bits != 0; bits &= bits - 1) {
      drain(group * 64 + std::countr_zero(bits));
    }
  }
}

Index EveryCut::list_candidates(const float* values, Index n_present, bool missing_left) {
  const NodeRows& node = statistics_.node();
  const ScanRows& rows = statistics_.scan_rows();
  const float* leverage = statistics_.leverage();
  const auto value_at = [&](Index k) { return values[node.position[sorted_[k]]]; };

  // The cut after sorted row k is allowed for k in [first, last).
  const Index n_missing = node.n - n_present, already_left = missing_left ? n_missing : 0;
  Index first = std::max<Index>(0, rows.min_rows - already_left - 1);
  Index last = std::min(n_present, node.n - rows.min_rows - already_left);
  if (rows.min_deaths > 0 || rows.min_weight > 0) {
    const double total_weight = rows.at_risk[node.n - 1];
    double weight = 0;
    Index deaths = 0;
    for (Index k = -already_left; k < last; ++k) {
      const Index i = sorted_[k < 0 ? node.n + k : k];
      weight += rows.weight[i];
      deaths += rows.is_death[i];
      if (deaths < rows.min_deaths || weight < rows.min_weight) first = std::max(first, k + 1);
      if (rows.n_deaths - deaths < rows.min_deaths || total_weight - weight < rows.min_weight)
        last = k;
    }
  }
  if (first >= last) return 0;

  double score = 0, left_leverage = 0;
  const auto move_left = [&](Index k) {
    score += rows.score[sorted_[k]];
    left_leverage += leverage[sorted_[k]];
  };
  for (Index k = node.n - already_left; k < node.n; ++k) move_left(k);
  for (Index k = 0; k < first; ++k) move_left(k);
  Index n_open = 0;
  bool has_changed = true;
  float value = value_at(first);
  for (Index k = first; k < last; ++k) {
    move_left(k);
    // Rows censored before the first death change no statistic, so a cut past them is no better.
    has_changed |= leverage[sorted_[k]] != 0 || rows.score[sorted_[k]] != 0;
    const float next = value_at(k + 1);
    open_[n_open] = {value, static_cast<float>(score * score), left_leverage};
    const bool is_cut = has_changed & (next != value);
    n_open += is_cut;
    has_changed &= !is_cut;
    value = next;
  }
  return n_open;
}

void EveryCut::prune_until_done(std::int32_t feature, const ScanColumn& column, bool missing_left,
                                Index n_open, BestSplit& best) {
  constexpr double kRoundingAllowance = 1 - 1e-4;
  CutLanes cuts;
  CutSums sums;
  std::fill_n(cuts.missing_left, kLanes, missing_left ? -1 : 0);
  while (n_open > 0) {
    run_.check_cancelled();
    const auto anchor = [&](Index lane) {
      return n_open <= kLanes ? std::min(lane, n_open - 1) : lane * (n_open - 1) / (kLanes - 1);
    };
    for (Index lane = 0; lane < kLanes; ++lane)
      cuts.threshold[lane] = open_[anchor(lane)].threshold;
    kernels().scan_cuts(statistics_.scan_rows(), column, cuts, sums);
    best.offer(feature, cuts, sums, std::min<Index>(n_open, kLanes));
    if (n_open <= kLanes) return;

    const double bar = std::max(0.0, best.bar()) * kRoundingAllowance;
    Index n_kept = 0;
    for (Index lane = 0; lane + 1 < kLanes; ++lane) {
      const Index low = anchor(lane), high = anchor(lane + 1);
      const double from_low = sums.variance[lane] * kRoundingAllowance + open_[low].leverage;
      const double from_high = sums.variance[lane + 1] * kRoundingAllowance - open_[high].leverage;
      for (Index k = low + 1; k < high; ++k) {
        const Candidate cut = open_[k];
        const double least_variance = std::max(from_low - cut.leverage, from_high + cut.leverage);
        open_[n_kept] = cut;
        n_kept += cut.squared_score >= bar * least_variance;
      }
    }
    n_open = n_kept;
  }
}

}  // namespace survrelief
