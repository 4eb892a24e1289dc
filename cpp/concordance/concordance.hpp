#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace survrelief {

/// A pair is comparable if one patient has an event while the other is still followed. An event
/// precedes a censoring at the same time; two events at one time are not a pair.
struct ScoredOutcomes {
  std::span<const double> time;  ///< Not negative.
  std::span<const bool> event;
  std::span<const double> risk;
  /// The weight of the pairs in which each patient fails first. Empty means 1.
  std::span<const double> weight;
};

/// The pairs in which the earlier patient's risk is higher, lower or exactly equal.
struct PairCounts {
  std::int64_t concordant = 0, discordant = 0, tied_risk = 0;
  double estimate = 0;  ///< The weighted share of concordant pairs, ties counting a half.
};

PairCounts count_pairs(const ScoredOutcomes& data, const RunContext& run);

struct Influence {
  double estimate;
  /// The estimate's derivative in each patient's case weight. The sum of their squares is the
  /// infinitesimal jackknife variance.
  Buffer<double> of_patient;
};

Influence concordance_influence(const ScoredOutcomes& data, const RunContext& run);

}  // namespace survrelief
