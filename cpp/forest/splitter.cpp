#include "forest/splitter.hpp"

#include <numbers>

#include "simd/dispatch.hpp"

namespace survrelief {

Splitter::Splitter(const TrainingData& data, std::vector<FeatureBlock> blocks, Index capacity,
                   LeafLimits limits, Index n_cuts, Rng rng, const RunContext& run)
    : data_(data),
      run_(run),
      blocks_(std::move(blocks)),
      n_cuts_(n_cuts),
      rng_(rng),
      statistics_(capacity, limits),
      level_of_row_(capacity) {
  if (n_cuts == 0) every_cut_.emplace(data, statistics_, run);
}

Split Splitter::find(const NodeRows& node) {
  Split split;
  bool has_drawn = false;
  for (const Cause cause : {Cause::event, Cause::competing}) {
    if (cause == Cause::competing && !data_.has_competing) break;
    if (!statistics_.compute(node, cause)) continue;
    if (!std::exchange(has_drawn, true)) {
      draw_cut_rows(node);
      tried_.clear();
      for (FeatureBlock& block : blocks_) {
        for (Index k = 0; k < block.n_tried; ++k) tried_.push_back(draw(block, k));
      }
    }
    Split own = best_of_tried();
    if (own.statistic > split.statistic) split = std::move(own);
  }
  return split;
}

Split Splitter::best_of_tried() {
  BestSplit best(data_, statistics_, n_cuts_ == 0);
  const auto is_plain = [&](std::int32_t feature) { return data_.is_plain[feature]; };
  const bool has_four_cuts = n_cuts_ == 4 && cut_rows_.size() == 4;
  for (std::size_t k = 0; k < tried_.size();) {
    if (has_four_cuts && k + 4 <= tried_.size() &&
        std::all_of(&tried_[k], &tried_[k] + 4, is_plain)) {
      search_four(k, best);
      k += 4;
    } else {
      search(tried_[k], tried_[std::min(k + 1, tried_.size() - 1)], best);
      ++k;
    }
  }
  // As in scikit-learn, a node does not become a leaf just because its draw was all constant.
  const auto is_varying = [&](std::int32_t feature) { return varies(feature); };
  if (!best.split().is_found() && std::ranges::none_of(tried_, is_varying)) {
    for (FeatureBlock& block : blocks_) {
      for (Index k = block.n_tried; k < std::ssize(block.features); ++k) {
        const std::int32_t feature = draw(block, k);
        if (!varies(feature)) continue;
        search(feature, feature, best);
        break;
      }
    }
  }
  return std::move(best.split());
}

std::int32_t Splitter::draw(FeatureBlock& block, Index n_drawn) {
  const Index pick = n_drawn + rng_.below(std::ssize(block.features) - n_drawn);
  std::swap(block.features[n_drawn], block.features[pick]);
  return block.features[n_drawn];
}

/// A continuous column is cut at its values in these rows: one from each of `n_cuts` equal runs.
void Splitter::draw_cut_rows(const NodeRows& node) {
  cut_rows_.resize(std::min(n_cuts_, node.n));
  const Index n = std::ssize(cut_rows_);
  for (Index k = 0, begin = 0; k < n; ++k) {
    const Index end = (k + 1) * node.n / n;
    cut_rows_[k] = node.position[begin + rng_.below(end - begin)];
    begin = end;
  }
}

bool Splitter::varies(std::int32_t feature) const {
  run_.check_cancelled();
  const NodeRows& node = statistics_.node();
  const float* values = data_.values(feature);
  const float first = values[node.position[0]];
  return std::any_of(node.position, node.position + node.n, [&](std::int32_t position) {
    return values[position] != first && !(std::isnan(first) && std::isnan(values[position]));
  });
}

template <class CutAt, class Offer>
void Splitter::scan(const ScanColumn& column, Index n, const CutAt& cut_at, const Offer& offer) {
  CutLanes cuts;
  CutSums sums;
  for (Index first = 0; first < n; first += kLanes) {
    run_.check_cancelled();
    const Index n_lanes = std::min<Index>(kLanes, n - first);
    if (n_lanes < kLanes) cuts = {};
    for (Index lane = 0; lane < n_lanes; ++lane) {
      const auto [threshold, missing_left] = cut_at(first + lane);
      cuts.threshold[lane] = threshold;
      cuts.missing_left[lane] = missing_left ? -1 : 0;
    }
    kernels().scan_cuts(statistics_.scan_rows(), column, cuts, sums);
    offer(cuts, sums, n_lanes);
  }
}

void Splitter::search(std::int32_t feature, std::int32_t upcoming, BestSplit& best) {
  const TrainingData::Column& about = data_.columns[feature];
  if (about.n_levels > 0) return search_nominal(feature, best);
  const float* values = data_.values(feature);
  const ScanColumn column{values, data_.values(upcoming), statistics_.node().position,
                          about.has_missing};
  const auto offer = [&](const CutLanes& cuts, const CutSums& sums, Index n_lanes) {
    best.offer(feature, cuts, sums, n_lanes);
  };
  const Index n_values = std::ssize(about.few_values), n_drawn = std::ssize(cut_rows_);
  if (n_values > 0) {
    // With missing values on the right, a cut at the largest value parts them from all others.
    scan(
        column, about.has_missing ? 2 * n_values - 1 : n_values - 1,
        [&](Index k) {
          const bool missing_left = k >= n_values;
          return std::pair(about.few_values[missing_left ? k - n_values : k], missing_left);
        },
        offer);
  } else if (every_cut_) {
    every_cut_->search(feature, column, best);
  } else if (!about.has_missing) {
    scan(column, n_drawn, [&](Index k) { return std::pair(values[cut_rows_[k]], false); }, offer);
  } else if (n_drawn == statistics_.node().n) {
    scan(
        column, 2 * n_drawn,
        [&](Index k) { return std::pair(values[cut_rows_[k / 2]], k % 2 == 1); }, offer);
  } else {
    // Cuts send missing values left and right in turn, and the last parts them from all others.
    const Index side = rng_.below(2);
    scan(
        column, n_drawn,
        [&](Index k) {
          if (k > 0 && k == n_drawn - 1) return std::pair(kInfinity, false);
          return std::pair(values[cut_rows_[k]], k % 2 == side);
        },
        offer);
  }
}

/// Four cuts fill a quarter of the lanes, so four of the tried columns share one scan.
void Splitter::search_four(std::size_t first, BestSplit& best) {
  run_.check_cancelled();
  FourColumns columns{{}, {}, statistics_.node().position};
  CutLanes cuts{};
  for (std::size_t k = 0; k < 4; ++k) {
    columns.values[k] = data_.values(tried_[first + k]);
    columns.upcoming[k] = data_.values(tried_[std::min(first + 4 + k, tried_.size() - 1)]);
    for (std::size_t cut = 0; cut < 4; ++cut)
      cuts.threshold[4 * k + cut] = columns.values[k][cut_rows_[cut]];
  }
  CutSums sums;
  kernels().scan_four_columns(statistics_.scan_rows(), columns, cuts, sums);
  for (Index k = 0; k < 4; ++k) best.offer(tried_[first + k], cuts, sums, 4 * k + 4, 4 * k);
}

/// Orders the levels by their mean log-rank score, missing being one more level, and cuts that
/// order.
void Splitter::search_nominal(std::int32_t feature, BestSplit& best) {
  const NodeRows& node = statistics_.node();
  const ScanRows& rows = statistics_.scan_rows();
  const float* values = data_.values(feature);
  const std::int32_t missing = data_.columns[feature].n_levels;
  if (std::ssize(levels_) <= missing) {
    levels_.resize(missing + 1);
    place_of_level_.resize(missing + 1);
  }
  double squared_weight = 0, total_weight = 0;
  levels_present_.clear();
  for (Index i = 0; i < node.n; ++i) {
    const float code = values[node.position[i]];
    const std::int32_t level = code == code ? static_cast<std::int32_t>(code) : missing;
    level_of_row_[i] = level;
    if (levels_[level].weight == 0) levels_present_.push_back(level);
    levels_[level].score += rows.score[i];
    levels_[level].weight += std::abs(rows.weight[i]);
    total_weight += std::abs(rows.weight[i]);
    squared_weight += rows.weight[i] * rows.weight[i];
  }
  const auto sort_key = [&](std::int32_t level) {
    return std::pair(levels_[level].score / levels_[level].weight, level);
  };
  std::ranges::sort(levels_present_, {}, sort_key);
  const Index n_present = std::ssize(levels_present_);
  for (Index k = 0; k < n_present; ++k) place_of_level_[levels_present_[k]] = static_cast<float>(k);

  // On pure noise, ordering by outcome adds about 2 / pi to the statistic per level, more when rows
  // repeat. Six levels then score as a numeric column does; further ones are charged for, or a
  // column of many levels would win most nodes by chance.
  constexpr Index kFreeLevels = 6;
  const double handicap = 2 / std::numbers::pi *
                          static_cast<double>(std::max<Index>(0, n_present - kFreeLevels)) *
                          squared_weight / total_weight;
  const Index n_tried = n_cuts_ == 0 ? n_present - 1 : std::min(n_cuts_, n_present - 1);
  double statistic = best.split().statistic;
  Index last_left = -1;
  scan(
      {place_of_level_.data(), place_of_level_.data(), level_of_row_.data(), false}, n_tried,
      [&](Index k) {
        return std::pair(static_cast<float>((k + 1) * n_present / (n_tried + 1) - 1), false);
      },
      [&](const CutLanes& cuts, const CutSums& sums, Index n_lanes) {
        for (Index lane = 0; lane < n_lanes; ++lane) {
          if (!(sums.statistic[lane] - handicap > statistic)) continue;
          statistic = sums.statistic[lane] - handicap;
          last_left = static_cast<Index>(cuts.threshold[lane]);
        }
      });

  if (last_left >= 0) {
    double left_weight = 0;
    for (Index k = 0; k <= last_left; ++k) left_weight += levels_[levels_present_[k]].weight;
    const bool missing_left = levels_[missing].weight > 0
                                  ? place_of_level_[missing] <= static_cast<float>(last_left)
                                  : 2 * left_weight > total_weight;
    // Levels that the node does not hold go the way of missing values.
    std::vector<std::uint32_t> set(1 + ceil_div(missing, 32), missing_left ? ~0u : 0u);
    set[0] = static_cast<std::uint32_t>(missing);
    for (Index k = 0; k < n_present; ++k) {
      const std::int32_t level = levels_present_[k];
      if (level != missing && (k <= last_left) != missing_left)
        set[1 + level / 32] ^= 1u << (level % 32);
    }
    best.replace({statistic, feature, 0, missing_left, std::move(set)});
  }
  for (const std::int32_t level : levels_present_) levels_[level] = {};
}

}  // namespace survrelief
