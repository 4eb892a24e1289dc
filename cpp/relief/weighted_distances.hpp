#pragma once

#include "runtime/matrix.hpp"
#include "simd/kernels.hpp"

namespace survrelief {

/// A matrix as float32 panels of 16 rows.
class Panels {
 public:
  Panels(const MatrixView& x, const RunContext& run);

  Index n_rows() const { return n_rows_; }
  Index n_cols() const { return n_cols_; }
  Index size() const { return ceil_div(n_rows_, kLanes); }
  const float* operator[](Index panel) const { return values_.data() + panel * n_cols_ * kLanes; }

 private:
  Index n_rows_, n_cols_;
  Buffer<float> values_;
};

/// Manhattan distances between all rows over scaled columns. The scaled values are rounded to fixed
/// point, so a distance is an exact sum that no other row can affect.
class WeightedDistances {
 public:
  static constexpr float kUnit = 1 << 23;

  explicit WeightedDistances(const Panels& x);

  /// `columns` lists those with a weight, each scaled to at most kUnit; the others cost nothing.
  void compute(std::span<const ScaledColumn> columns, const RunContext& run);

  double operator()(Index row, Index other) const {
    const auto a = static_cast<std::size_t>(std::max(row, other));
    const auto b = static_cast<std::size_t>(std::min(row, other));
    const double minima =
        minima_[tile_start(a / kLanes, b / kLanes) + a % kLanes * kLanes + b % kLanes];
    return (row_sums_[a] + row_sums_[b] - 2 * minima) * (1 / kUnit);
  }

 private:
  static Index tile_start(Index panel_a, Index panel_b) {
    return (panel_a * (panel_a + 1) / 2 + panel_b) * kLanes * kLanes;
  }

  const Panels& x_;
  Buffer<std::uint32_t> words_;
  Buffer<double> row_sums_, minima_;
};

}  // namespace survrelief
