#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Kononenko's ReliefF: one weight in [-1, 1] per column of `x`; larger means more relevant.
///
/// Over the target rows, it averages the difference to the nearest misses of each other class,
/// weighted by P(class) / (1 - P(own class)), less the difference to the nearest hits.
Buffer<double> relieff(const MatrixView& x, std::span<const bool> is_nominal, Indices labels,
                       Indices targets, Index n_neighbors, const RunContext& run);

}  // namespace survrelief
