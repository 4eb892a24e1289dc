#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Weighted sums down the columns of the listed rows, all in one pass over them.
///
/// `weights` has a weight per listed row for each sum. The last sum is of the values' squares.
/// The result is sums x columns.
Buffer<float> column_sums(const MatrixView& x, Indices rows, std::span<const float> weights,
                          const RunContext& run);

}  // namespace survrelief
