// The concordance index: the weighted share of comparable pairs in which the patient with the
// larger risk fails first. Equal risks count a half.
//
// A case, who has the event at time t, is compared with two kinds of patient of the same stratum:
// - those who are at risk at t and do not have the event then. So an event precedes a censoring at
//   the same time, and two events at one time are no pair. The pair weighs w(case)^2.
// - those who had a competing event before t, and so can never become a case. The pair weighs
//   w(case) w(patient).
//
// With w = 1 this is Harrell's index (Harrell et al. 1982). With w the inverse chance of being
// observed it is Uno's (Uno et al. 2011), and with competing events Wolbers' (Wolbers et al. 2014).
// It takes O(n log n) time.
#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace survrelief {

/// One value per patient. Any of the last four may be empty.
struct ScoredOutcomes {
  std::span<const double> time;  ///< Not negative.
  std::span<const bool> event;
  std::span<const double> risk;
  std::span<const double> weight = {};  ///< w above; 1 if empty.
  std::span<const bool> competing = {};
  std::span<const double> entry = {};  ///< A patient is at risk on (entry, time].
  std::span<const std::int64_t> stratum = {};
};

/// The pairs in which the case's risk is higher, lower or exactly equal.
struct PairCounts {
  std::int64_t concordant = 0, discordant = 0, tied_risk = 0;
  double estimate = 0;  ///< NaN if there is no pair.
};

PairCounts count_pairs(const ScoredOutcomes& data, const RunContext& run);

struct Influence {
  double estimate;
  /// The estimate's derivative in each patient's case weight, with w held fixed. The sum of their
  /// squares is the infinitesimal jackknife variance.
  Buffer<double> of_patient;
};

Influence concordance_influence(const ScoredOutcomes& data, const RunContext& run);

}  // namespace survrelief
