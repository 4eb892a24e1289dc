#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// With each missing value read as the mean. A constant column's scale is infinite.
struct ColumnMoments {
  Buffer<double> means, scales;
};
ColumnMoments column_moments(const MatrixView& x, Indices rows, const RunContext& run);

/// Z-scores are held within `largest` of zero, and a missing value's is zero.
struct Scaling {
  std::span<const double> means, scales;
  double largest;
};

/// Of the listed rows, row-major.
Buffer<float> z_scores(const MatrixView& x, Indices rows, const Scaling& scaling,
                       const RunContext& run);

/// Each row's z-scores times `weights`, summed in an order that no other row affects.
Buffer<double> weighted_z_sums(const MatrixView& x, const Scaling& scaling,
                               std::span<const double> weights, const RunContext& run);

/// The listed rows as float32, column-major.
Buffer<float> columns_of(const MatrixView& x, Indices rows, const RunContext& run);

}  // namespace survrelief
