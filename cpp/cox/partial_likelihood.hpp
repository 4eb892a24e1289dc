#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace survrelief {

/// Patients in order of increasing time, with their linear predictors.
struct CoxState {
  std::span<const double> time;
  std::span<const bool> event;
  std::span<const double> predictor;
  bool efron;  ///< Efron's correction for tied events; otherwise Breslow's.
};

struct PartialLikelihood {
  double log_likelihood;
  /// Each patient's expected number of events. The gradient in the predictors is event - expected.
  Buffer<double> expected;
};

PartialLikelihood partial_likelihood(const CoxState& state, const RunContext& run);

/// One row per event: the risk-weighted mean of the rows of `x` (row-major) at risk. With M this
/// matrix, the information matrix is X' diag(expected) X - M'M.
Buffer<double> risk_set_means(const CoxState& state, std::span<const double> x, Index n_cols,
                              const RunContext& run);

}  // namespace survrelief
