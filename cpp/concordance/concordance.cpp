#include "concordance/concordance.hpp"

#include <limits>

#include "concordance/rank_set.hpp"
#include "runtime/sort.hpp"

namespace survrelief {
namespace {

constexpr Index kBlock = 1 << 16;

/// A patient's own rank by risk, and the ranks [low, high) of all who share that risk.
struct Rank {
  std::uint32_t own, low, high;
};

/// Among the patients who outlast an event: all, those of lower risk, those of equal risk.
struct Outlasting {
  std::uint32_t all, lower, tied;

  double credit() const { return lower + 0.5 * tied; }
};

/// Calls `visit(begin, end)` for each run of equal keys that starts in [first, last).
template <class Visit>
void for_each_tie(const Buffer<SortItem>& items, Index first, Index last, const Visit& visit) {
  const Index n = std::ssize(items);
  while (first > 0 && first < last && items[first].key == items[first - 1].key) ++first;
  while (first < last) {
    Index end = first + 1;
    while (end < n && items[end].key == items[first].key) ++end;
    visit(first, end);
    first = end;
  }
}

/// The patients, latest first, with the pairs that each event heads.
class Pairs {
 public:
  Pairs(const ScoredOutcomes& data, const RunContext& run)
      : data_(data), n_(std::ssize(data.time)) {
    require(std::ssize(data.event) == n_ && std::ssize(data.risk) == n_ &&
                (data.weight.empty() || std::ssize(data.weight) == n_),
            "time, event, risk and weight must have the same length.");
    require(n_ < std::numeric_limits<std::int32_t>::max(), "Too many patients.");
    // A time's sign bit is always clear, which leaves room for the event flag.
    by_time_ = sorted_items(n_, run, [&](Index i) {
      return (~sort_key(data.time[i]) << 1) | std::uint64_t{data.event[i]};
    });
    rank_risks(run);
    count_outlasting(run);
  }

  /// The counts, and the total weight of all pairs.
  std::pair<PairCounts, double> totals(const RunContext& run) const {
    struct Part {
      PairCounts counts;
      double credit = 0, weight = 0;
    };
    std::vector<Part> parts(ceil_div(n_, kBlock));
    parallel_blocks(run, n_, kBlock, [&](Index begin, Index end) {
      Part part;
      for (Index i = begin; i < end; ++i) {
        const Outlasting& pairs = outlasting_[i];
        part.counts.concordant += pairs.lower;
        part.counts.tied_risk += pairs.tied;
        part.counts.discordant += pairs.all - pairs.lower - pairs.tied;
        part.credit += weight(i) * pairs.credit();
        part.weight += weight(i) * pairs.all;
      }
      parts[begin / kBlock] = part;
    });
    Part total;
    for (const Part& part : parts) {
      total.counts.concordant += part.counts.concordant;
      total.counts.discordant += part.counts.discordant;
      total.counts.tied_risk += part.counts.tied_risk;
      total.credit += part.credit;
      total.weight += part.weight;
    }
    total.counts.estimate = total.credit / total.weight;
    return {total.counts, total.weight};
  }

  Influence influence(const RunContext& run) const {
    const auto [counts, total_weight] = totals(run);
    Influence result{counts.estimate, Buffer<double>(n_)};
    // A Fenwick tree over ranks holds the weights of the events passed so far, earliest first.
    std::vector<double> tree(n_ + 1, 0.0);
    const auto weight_below = [&](Index rank) {
      double sum = 0;
      for (; rank > 0; rank &= rank - 1) sum += tree[rank];
      return sum;
    };
    double earlier = 0;
    Index uncounted_end = n_;
    for (Index i = n_ - 1; i >= 0; --i) {
      if (i % kBlock == 0) run.check_cancelled();
      const Rank& rank = ranks_[i];
      const double below = weight_below(rank.low);
      const double at_most = rank.high - rank.low > 1 ? weight_below(rank.high) : below;
      const double credit = weight(i) * outlasting_[i].credit() + earlier - 0.5 * (below + at_most);
      const double pairs = weight(i) * outlasting_[i].all + earlier;
      result.of_patient[by_time_[i].index] = (credit - counts.estimate * pairs) / total_weight;
      if (i > 0 && by_time_[i - 1].key == by_time_[i].key) continue;
      for (Index j = i; is_event(i) && j < uncounted_end; ++j) {
        earlier += weight(j);
        for (Index r = ranks_[j].own + 1; r <= n_; r += r & -r) tree[r] += weight(j);
      }
      uncounted_end = i;
    }
    return result;
  }

 private:
  bool is_event(Index i) const { return by_time_[i].key & 1; }
  double weight(Index i) const {
    return data_.weight.empty() ? 1.0 : data_.weight[by_time_[i].index];
  }

  void rank_risks(const RunContext& run) {
    const auto by_risk =
        sorted_items(n_, run, [&](Index i) { return sort_key(data_.risk[by_time_[i].index]); });
    ranks_.resize(n_);
    parallel_blocks(run, n_, kBlock, [&](Index first, Index last) {
      for_each_tie(by_risk, first, last, [&](std::uint32_t low, std::uint32_t high) {
        for (std::uint32_t r = low; r < high; ++r) ranks_[by_risk[r].index] = {r, low, high};
      });
    });
  }

  /// Each thread sweeps one stretch of time, starting from the set of all later patients.
  void count_outlasting(const RunContext& run) {
    outlasting_.resize(n_);
    parallel_blocks(run, n_, std::max(kBlock, ceil_div(n_, run.n_threads)),
                    [&](Index first, Index last) {
                      RankSet later(n_);
                      bool is_started = false;
                      for_each_tie(by_time_, first, last, [&](Index begin, Index end) {
                        if (!std::exchange(is_started, true)) {
                          for (Index i = 0; i < begin; ++i) later.mark(ranks_[i].own);
                          later.recount();
                        }
                        run.check_cancelled();
                        const std::uint32_t keep = is_event(begin) ? ~0u : 0u;
                        for (Index i = begin; i < end; ++i) {
                          const Rank& rank = ranks_[i];
                          const std::uint32_t lower = later.count_below(rank.low);
                          const std::uint32_t tied =
                              rank.high - rank.low > 1 ? later.count_below(rank.high) - lower : 0;
                          outlasting_[i] = {static_cast<std::uint32_t>(begin) & keep, lower & keep,
                                            tied & keep};
                        }
                        for (Index i = begin; i < end; ++i) later.insert(ranks_[i].own);
                      });
                    });
  }

  const ScoredOutcomes& data_;
  Index n_;
  Buffer<SortItem> by_time_;
  Buffer<Rank> ranks_;
  Buffer<Outlasting> outlasting_;
};

}  // namespace

PairCounts count_pairs(const ScoredOutcomes& data, const RunContext& run) {
  return Pairs(data, run).totals(run).first;
}

Influence concordance_influence(const ScoredOutcomes& data, const RunContext& run) {
  return Pairs(data, run).influence(run);
}

}  // namespace survrelief
