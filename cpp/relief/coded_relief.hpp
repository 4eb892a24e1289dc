// Relief on columns rounded to 64 levels. A study measures distances once, and then weighs the
// columns for many outcomes and subsets of the rows.
#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

class CodedRows {
 public:
  /// The listed rows of `x`, which has no missing values. Each column's range gets the 64 levels.
  CodedRows(const MatrixView& x, Indices rows, const RunContext& run);

  Index n_rows() const { return n_rows_; }

  /// Manhattan distances in levels, as rows x rows.
  Buffer<std::int32_t> distances(const RunContext& run) const;

  /// Each column's sum of weight * |difference| over the pairs of a target and its neighbours, of
  /// which all targets have equally many. Weights lie within kLargestPairWeight of zero.
  Buffer<double> sum_differences(Indices targets, Indices neighbors,
                                 std::span<const std::int16_t> weights,
                                 const RunContext& run) const;

 private:
  /// Columns are stored in chunks, so that a chunk's rows lie together.
  static constexpr Index kChunk = 1024;
  const std::uint8_t* chunk(Index number) const { return &codes_[number * padded_rows_ * width_]; }

  Index n_rows_, n_cols_, padded_rows_, width_, n_chunks_;
  Buffer<std::uint8_t> codes_;
};

}  // namespace survrelief
