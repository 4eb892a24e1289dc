#include "concordance/concordance.hpp"

#include <limits>

#include "concordance/rank_set.hpp"
#include "runtime/sort.hpp"

namespace survrelief {
namespace {

constexpr Index kBlock = 1 << 16;

using Items = std::span<const SortItem>;

/// A patient's place in the order of risk, and the places [low, high) of all who share that risk.
struct Rank {
  std::uint32_t place, low, high;

  bool is_tied() const { return high - low > 1; }
};

/// The weight of some pairs, and the part of it that is concordant. A tie earns half its weight.
struct PairWeight {
  double all = 0, credit = 0;

  /// Had the other patient of each pair been the case.
  PairWeight reversed() const { return {all, all - credit}; }
  PairWeight operator*(double factor) const { return {all * factor, credit * factor}; }
  void operator+=(const PairWeight& other) {
    all += other.all;
    credit += other.credit;
  }
};

/// Among the patients with whom a case is compared: all, those of lower risk, those of equal risk.
struct Partners {
  std::uint32_t all, lower, tied;

  /// The `size` members of a set, as partners of a case of this rank.
  static Partners among(const RankSet& set, Index size, const Rank& rank) {
    const std::uint32_t n_lower = set.count_below(rank.low);
    return {static_cast<std::uint32_t>(size), n_lower,
            rank.is_tied() ? set.count_below(rank.high) - n_lower : 0};
  }

  PairWeight unweighted() const { return {static_cast<double>(all), lower + 0.5 * tied}; }
};

struct Totals {
  std::int64_t all = 0, lower = 0, tied = 0;
  PairWeight weight;

  void add(const Partners& partners, const PairWeight& of_pairs) {
    *this += {partners.all, partners.lower, partners.tied, of_pairs};
  }
  void operator+=(const Totals& other) {
    all += other.all;
    lower += other.lower;
    tied += other.tied;
    weight += other.weight;
  }
  double estimate() const { return weight.credit / weight.all; }
};

/// A growing set of weighted patients, as a Fenwick tree over their ranks.
class WeightedRanks {
 public:
  explicit WeightedRanks(Index n) : tree_(n + 1, 0.0) {}

  void insert(const Rank& rank, double weight) {
    total_ += weight;
    for (Index r = rank.place + 1; r < std::ssize(tree_); r += r & -r) tree_[r] += weight;
  }

  /// Of the pairs of each member with a case of this rank.
  PairWeight paired_with(const Rank& rank) const {
    const double lower = weight_below(rank.low);
    return {total_, rank.is_tied() ? 0.5 * (lower + weight_below(rank.high)) : lower};
  }

 private:
  double weight_below(Index place) const {
    double sum = 0;
    for (; place > 0; place &= place - 1) sum += tree_[place];
    return sum;
  }

  std::vector<double> tree_;
  double total_ = 0;
};

/// Calls `visit(begin, end)` for each run of equal keys that starts in [first, last).
template <class Visit>
void for_each_tie(Items items, Index first, Index last, const Visit& visit) {
  const Index n = std::ssize(items);
  while (first > 0 && first < last && items[first].key == items[first - 1].key) ++first;
  while (first < last) {
    Index end = first + 1;
    while (end < n && items[end].key == items[first].key) ++end;
    visit(first, end);
    first = end;
  }
}

/// Orders the latest first and, at one time, the cases last. So all who precede a case's run of
/// equal keys outlast it. A time's sign bit is always clear, which leaves room for the event flag.
std::uint64_t exit_key(double time, bool is_case) {
  return (~sort_key(time) << 1) | std::uint64_t{is_case};
}

/// The pairs of one stratum. Patients are numbered by their position in `by_exit`.
class Stratum {
 public:
  Stratum(const ScoredOutcomes& data, Items by_exit, const RunContext& run)
      : data_(data), by_exit_(by_exit), n_(std::ssize(by_exit)) {
    rank_risks(run);
    count_outlasting(run);
    if (!data.entry.empty()) discount_late_entrants(run);
    if (!data.competing.empty()) pair_with_competing(run);
    add_outlasting_to_totals(run);
  }

  const Totals& totals() const { return totals_; }

  /// The index is a ratio of sums over pairs. So its derivative in a patient's case weight is
  /// (credit - estimate * weight) of that patient's pairs, over the weight of all pairs.
  void add_influence(const Totals& overall, std::span<double> influence,
                     const RunContext& run) const {
    const double estimate = overall.estimate();
    const auto add = [&](Index i, const PairWeight& pairs) {
      influence[patient(i)] += (pairs.credit - estimate * pairs.all) / overall.weight.all;
    };

    // Earliest first. A patient outlasts the cases before their exit, less those up to their entry.
    WeightedRanks earlier_cases(n_);
    Index n_waiting = std::ssize(by_entry_), tie_end = n_;
    for (Index i = n_ - 1; i >= 0; --i) {
      if (i % kBlock == 0) run.check_cancelled();
      for (; n_waiting > 0 && entry(by_entry_[n_waiting - 1].index) < time(i); --n_waiting) {
        const Index entrant = by_entry_[n_waiting - 1].index;
        add(entrant, earlier_cases.paired_with(ranks_[entrant]).reversed() * -1);
      }
      PairWeight pairs = earlier_cases.paired_with(ranks_[i]).reversed();
      pairs += outlasting_[i].unweighted() * squared_weight(i);
      add(i, pairs);
      if (i > 0 && by_exit_[i - 1].key == by_exit_[i].key) continue;
      for (Index j = i; is_case(i) && j < tie_end; ++j) {
        earlier_cases.insert(ranks_[j], squared_weight(j));
      }
      tie_end = i;
    }
    if (data_.competing.empty()) return;

    // Latest first. A patient with a competing event is paired with every later case.
    WeightedRanks later_cases(n_);
    for (Index i = 0; i < n_; ++i) {
      if (i % kBlock == 0) run.check_cancelled();
      if (is_case(i)) {
        add(i, with_competing_[i]);
        later_cases.insert(ranks_[i], weight(i));
      } else if (data_.competing[patient(i)]) {
        add(i, later_cases.paired_with(ranks_[i]).reversed() * weight(i));
      }
    }
  }

 private:
  Index patient(Index i) const { return by_exit_[i].index; }
  bool is_case(Index i) const { return by_exit_[i].key & 1; }
  double time(Index i) const { return data_.time[patient(i)]; }
  double entry(Index i) const { return data_.entry[patient(i)]; }
  double weight(Index i) const { return data_.weight.empty() ? 1.0 : data_.weight[patient(i)]; }
  double squared_weight(Index i) const { return weight(i) * weight(i); }

  void rank_risks(const RunContext& run) {
    const auto by_risk =
        sorted_items(n_, run, [&](Index i) { return sort_key(data_.risk[patient(i)]); });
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
    const Index stretch = std::max(kBlock, ceil_div(n_, run.n_threads));
    parallel_blocks(run, n_, stretch, [&](Index first, Index last) {
      RankSet later(n_);
      bool is_started = false;
      for_each_tie(by_exit_, first, last, [&](Index begin, Index end) {
        if (!std::exchange(is_started, true)) {
          for (Index i = 0; i < begin; ++i) later.mark(ranks_[i].place);
          later.recount();
        }
        run.check_cancelled();
        // A mask, because a branch on the event would be mispredicted half of the time.
        const std::uint32_t mask = is_case(begin) ? ~0u : 0u;
        for (Index i = begin; i < end; ++i) {
          const Partners found = Partners::among(later, begin, ranks_[i]);
          outlasting_[i] = {found.all & mask, found.lower & mask, found.tied & mask};
        }
        for (Index i = begin; i < end; ++i) later.insert(ranks_[i].place);
      });
    });
  }

  /// Those who enter at or after a case's time leave later still, so they were counted above.
  void discount_late_entrants(const RunContext& run) {
    by_entry_ = sorted_items(n_, run, [&](Index i) { return ~sort_key(entry(i)); });
    RankSet waiting(n_);
    Index n_waiting = 0;
    for (Index i = 0; i < n_; ++i) {
      if (i % kBlock == 0) run.check_cancelled();
      if (!is_case(i)) continue;
      for (; n_waiting < n_ && entry(by_entry_[n_waiting].index) >= time(i); ++n_waiting) {
        waiting.insert(ranks_[by_entry_[n_waiting].index].place);
      }
      const Partners absent = Partners::among(waiting, n_waiting, ranks_[i]);
      outlasting_[i].all -= absent.all;
      outlasting_[i].lower -= absent.lower;
      outlasting_[i].tied -= absent.tied;
    }
  }

  /// Pairs each case with the patients whose competing event came earlier.
  void pair_with_competing(const RunContext& run) {
    with_competing_.resize(n_);
    RankSet earlier(n_);
    WeightedRanks earlier_weights(n_);
    Index n_earlier = 0;
    for (Index i = n_ - 1; i >= 0; --i) {
      if (i % kBlock == 0) run.check_cancelled();
      if (is_case(i)) {
        with_competing_[i] = earlier_weights.paired_with(ranks_[i]) * weight(i);
        totals_.add(Partners::among(earlier, n_earlier, ranks_[i]), with_competing_[i]);
      } else if (data_.competing[patient(i)]) {
        earlier.insert(ranks_[i].place);
        earlier_weights.insert(ranks_[i], weight(i));
        ++n_earlier;
      }
    }
  }

  void add_outlasting_to_totals(const RunContext& run) {
    std::vector<Totals> parts(ceil_div(n_, kBlock));
    parallel_blocks(run, n_, kBlock, [&](Index begin, Index end) {
      Totals part;
      for (Index i = begin; i < end; ++i) {
        part.add(outlasting_[i], outlasting_[i].unweighted() * squared_weight(i));
      }
      parts[begin / kBlock] = part;
    });
    for (const Totals& part : parts) totals_ += part;
  }

  const ScoredOutcomes& data_;
  Items by_exit_;
  Index n_;
  Buffer<SortItem> by_entry_;  ///< Latest first; empty without late entry.
  Buffer<Rank> ranks_;
  Buffer<Partners> outlasting_;  ///< For a case, those at risk at its time who outlast it.
  std::vector<PairWeight> with_competing_;
  Totals totals_;
};

/// The pairs of all strata.
class Pairs {
 public:
  Pairs(const ScoredOutcomes& data, const RunContext& run) : n_(std::ssize(data.time)) {
    const auto is_optional = [&](auto values) {
      return values.empty() || std::ssize(values) == n_;
    };
    require(std::ssize(data.event) == n_ && std::ssize(data.risk) == n_ &&
                is_optional(data.weight) && is_optional(data.competing) &&
                is_optional(data.entry) && is_optional(data.stratum),
            "The outcomes, risks and weights must have the same length.");
    require(n_ < std::numeric_limits<std::int32_t>::max(), "Too many patients.");
    const auto key_of = [&](Index i) { return exit_key(data.time[i], data.event[i]); };
    by_exit_ = sorted_items(n_, run, key_of);
    if (!data.entry.empty()) {
      // Follow-up that was cut at a horizon leaves some patients who are never at risk.
      std::erase_if(by_exit_, [&](const SortItem& item) {
        return data.entry[item.index] >= data.time[item.index];
      });
    }
    if (data.stratum.empty()) {
      strata_.emplace_back(data, by_exit_, run);
    } else {
      // The sort is stable, so each stratum stays in order of exit.
      for (SortItem& item : by_exit_) item.key = data.stratum[item.index];
      sort_by_key(by_exit_, run);
      std::vector<std::span<SortItem>> members;
      for_each_tie(by_exit_, 0, std::ssize(by_exit_), [&](Index begin, Index end) {
        members.push_back(std::span(by_exit_).subspan(begin, end - begin));
      });
      for (SortItem& item : by_exit_) item.key = key_of(item.index);
      strata_.reserve(members.size());
      for (const Items items : members) strata_.emplace_back(data, items, run);
    }
    for (const Stratum& stratum : strata_) totals_ += stratum.totals();
  }

  PairCounts counts() const {
    return {totals_.lower, totals_.all - totals_.lower - totals_.tied, totals_.tied,
            totals_.estimate()};
  }

  Influence influence(const RunContext& run) const {
    Influence result{totals_.estimate(), Buffer<double>(n_, 0.0)};
    for (const Stratum& stratum : strata_) stratum.add_influence(totals_, result.of_patient, run);
    return result;
  }

 private:
  Index n_;
  Buffer<SortItem> by_exit_;
  std::vector<Stratum> strata_;
  Totals totals_;
};

}  // namespace

PairCounts count_pairs(const ScoredOutcomes& data, const RunContext& run) {
  return Pairs(data, run).counts();
}

Influence concordance_influence(const ScoredOutcomes& data, const RunContext& run) {
  return Pairs(data, run).influence(run);
}

}  // namespace survrelief
