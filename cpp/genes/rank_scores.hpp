#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// One fewer than a power of two, so that a search has no uneven step.
inline constexpr Index kKnots = 63;

/// Scores each value of the listed rows by its place among its column's knots, as a row-major
/// matrix.
///
/// `knots` holds kKnots increasing values per column. A value that is greater than `below` of them
/// and no smaller than `through` of them gets scores[below * (kKnots + 1) + through]. NaN stays
/// NaN.
Buffer<float> rank_scores(const MatrixView& x, Indices rows, std::span<const float> knots,
                          std::span<const float> scores, const RunContext& run);

}  // namespace survrelief
