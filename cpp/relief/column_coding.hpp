#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Maps each column to the numbers that Relief compares: a numeric column to [0, 1] by its range,
/// a nominal one to level codes 0, 1, 2, ... Either way, two values differ by min(|a - b|, 1).
///
/// Missing values follow Weka. In a numeric column, one differs from v by max(v, 1 - v) and from
/// another by 1; that equals reading it as 1/2 and adding 1/2 for each missing value of the pair.
/// In a nominal column with L levels, it differs from anything by 1 - 1/L.
class ColumnCoding {
 public:
  struct Column {
    bool is_nominal = false, has_missing = false;
    bool is_constant = false;  ///< At most one distinct value: ignored, with weight 0.
    /// The largest code of a nominal column; the range of a numeric one if it holds only whole
    /// numbers and is small, and otherwise 0.
    std::int32_t steps = 0;
    std::int32_t n_levels = 0;  ///< Known only for nominal columns with missing values.
  };

  ColumnCoding(const MatrixView& x, std::span<const bool> is_nominal, const RunContext& run);

  const Column& operator[](Index j) const { return columns_[j]; }
  Index n_rows() const { return x_.n_rows; }
  Index n_cols() const { return x_.n_cols; }

  /// Writes the coded values to out[i * stride + j]; missing values stay NaN.
  void load(Indices rows, Indices cols, double* out, Index stride) const;

 private:
  void describe_strip(Indices cols, Indices rows, const RunContext& run);
  void count_levels(Indices cols, Indices rows, const RunContext& run);
  void list_levels(std::int32_t col, Indices rows);

  MatrixView x_;
  std::vector<Column> columns_;
  std::vector<double> offset_, scale_;
  /// The sorted values of each nominal column that does not hold small whole numbers.
  std::vector<std::vector<double>> listed_levels_;
};

}  // namespace survrelief
