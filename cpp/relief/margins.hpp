// Two ways to find each column's margin: the sum over pairs of rows of coefficient * |difference|.
// A missing value counts as its column's `fill`.
#pragma once

#include "relief/weighted_distances.hpp"

namespace survrelief {

/// The place of the pair (a, b), b < a, in a packed triangle.
constexpr Index pair_index(Index a, Index b) { return a * (a - 1) / 2 + b; }

/// For one fit: visits every pair.
class DirectMargins {
 public:
  static constexpr int kFits = 1;

  explicit DirectMargins(const Panels& x) : x_(x) {}

  void compute(const float* coefficients, const float* fill, float* out,
               const RunContext& run) const;

 private:
  const Panels& x_;
};

/// For kBatch fits at once, whose numbers are interleaved.
///
/// A margin is the sum over rows a of x[a] * (the sum over b of +-coefficient[a, b]), with a plus
/// where x[a] is the larger. The signs are the same in every fit, so they are found once and packed
/// six to a pattern. Tabulating the 64 signed sums of each six coefficients then turns six pairs of
/// sixteen fits into one look-up and one addition.
class TabulatedMargins {
 public:
  static constexpr int kFits = kBatch;

  static Index bytes_needed(Index n_rows, Index n_cols) {
    return n_rows * patterns_per_row(n_rows) * n_cols;
  }

  TabulatedMargins(const Panels& x, const RunContext& run);

  void compute(const float* coefficients, const float* fill, float* out,
               const RunContext& run) const;

 private:
  static Index patterns_per_row(Index n_rows) { return 4 * ceil_div(n_rows - 1, 4 * kPatternBits); }

  /// Where a row's patterns start, for the group of at most kMostPatterns that begins at `first`.
  Index pattern_start(Index row, Index first) const {
    return (row * n_patterns_ + first) * n_cols_;
  }
  void find_patterns(Index row);

  /// A missing value: its column, and where that column starts in `gap_columns_`.
  struct Gap {
    Index col, start;
  };

  Index n_rows_, n_cols_, n_patterns_;
  Buffer<float> values_;  ///< Row-major, with 0 for a missing value.
  Buffer<std::uint8_t> patterns_;
  std::vector<std::vector<Gap>> gaps_of_row_;
  Buffer<float> gap_columns_;  ///< Each column that has a gap, padded with NaN.
};

}  // namespace survrelief
