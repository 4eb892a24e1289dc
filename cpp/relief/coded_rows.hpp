#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

/// Rows whose columns are rounded to 64 levels, with all distances between them.
///
/// A study weighs the same genes for many outcomes and subsets of the patients. So, unlike
/// `NeighborSearch`, this measures the distances once and holds them: memory grows with rows^2.
class CodedRows {
 public:
  /// The listed rows of `x`, which has no missing values. Each column's range gets the 64 levels.
  CodedRows(const MatrixView& x, Indices rows, const RunContext& run);

  Index n_rows() const { return n_rows_; }
  Index n_cols() const { return n_cols_; }

  /// Writes the target's `found.size()` nearest candidates, by Manhattan distance in levels, in row
  /// order. As in `NeighborSearch`, a row is never its own neighbour and equidistant neighbours are
  /// taken in row order. `candidates` are increasing rows, and there must be enough of them.
  void find_nearest(Index target, Indices candidates, std::span<std::int32_t> found) const;

  /// Each column's sum of weight * |difference| over the pairs of a target and its neighbours, of
  /// which all targets have equally many. Weights lie within kLargestPairWeight of zero.
  Buffer<double> sum_differences(Indices targets, Indices neighbors,
                                 std::span<const std::int16_t> weights,
                                 const RunContext& run) const;

 private:
  /// Columns are stored in chunks, so that a chunk's rows lie together.
  static constexpr Index kChunk = 1024;
  const std::uint8_t* chunk(Index number) const { return &codes_[number * padded_rows_ * width_]; }

  void measure_distances(const RunContext& run);

  Index n_rows_, n_cols_, padded_rows_, width_, n_chunks_;
  Buffer<std::uint8_t> codes_;
  Buffer<std::int32_t> distances_;  ///< Rows x rows.
};

}  // namespace survrelief
