#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Passes each column through a broken line of its own, and gives a row-major matrix.
///
/// `from` and `to` hold the same number of points for each column, with `from` never falling.
/// Beyond the outermost points the line is level. NaN stays NaN.
Buffer<float> interpolate_columns(const MatrixView& x, std::span<const float> from,
                                  std::span<const float> to, const RunContext& run);

}  // namespace survrelief
