#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Kononenko's ReliefF: one weight in [-1, 1] per column of `x`; larger means more relevant.
///
/// Over the target rows, it averages the difference to the nearest misses of each other class,
/// weighted by P(class) / (1 - P(own class)), less the difference to the nearest hits.
Buffer<double> relieff(const MatrixView& x, std::span<const bool> is_nominal, Indices labels,
                       Indices targets, Index n_neighbors, const RunContext& run);

/// Robnik-Sikonja and Kononenko's RReliefF for a numeric `response`, with equal weights on each
/// target's nearest rows.
///
/// With differences read as probabilities, a column's weight is P(it differs | the response
/// differs) less P(it differs | the response does not).
Buffer<double> regression_relieff(const MatrixView& x, std::span<const bool> is_nominal,
                                  std::span<const double> response, Indices targets,
                                  Index n_neighbors, const RunContext& run);

}  // namespace survrelief
