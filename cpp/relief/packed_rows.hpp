#pragma once

#include "relief/column_coding.hpp"
#include "simd/kernels.hpp"

namespace survrelief {

/// Rows packed for distance kernels: continuous columns as fixed-point words, few-level columns
/// as bit planes. Distances are whole numbers of 1 / kUnit, so their sums are exact, and equal
/// distances stay equal whatever the order of addition.
class PackedRows {
 public:
  /// A multiple of every range from 1 to 16, and of 100, so scores on such scales tie exactly.
  static constexpr std::int32_t kUnit = 720720 * 20;
  static constexpr Index kTile = 128;

  /// Position i holds row `order[i]`. If `is_coarse`, continuous columns keep only 13 bits, which
  /// halves the work.
  PackedRows(const ColumnCoding& coding, Indices order, bool is_coarse, const RunContext& run);

  static Buffer<std::int32_t> continuous_columns(const ColumnCoding& coding);

  /// By position: the sum of the sizes of a row's rounding errors. A coarse distance is off by no
  /// more than its two rows' together.
  const Buffer<double>& row_errors() const { return row_error_; }

  /// For each of the `pairs` of rows, its exact distance less its coarse one.
  static std::vector<std::int64_t> rounding_gaps(const ColumnCoding& coding, Indices continuous,
                                                 Indices pairs, const RunContext& run);

  /// The distances between the positions of two tiles, as out[i * kTile + j]. If the tiles are the
  /// same, only entries with i < j are valid.
  void tile_distances(Index tile_a, Index tile_b, double* out, const RunContext& run) const;

 private:
  enum class Form {
    fixed_point,  ///< |a - b| = a + b - 2 min(a, b).
    thermometer,  ///< A numeric score with few steps: plane p says whether it exceeds step p.
    binary_code,  ///< A nominal level's bits; a missing value has a code of its own.
  };

  /// Columns that are packed alike.
  struct Group {
    Form form;
    std::int32_t n_planes;
    std::int32_t half_missing;  ///< Half of a nominal missing value's difference, or 0.
    Buffer<std::int32_t> cols;
    Index first_word;
  };

  /// Words whose kernel sums, times `unit`, add to a distance. No planes means fixed point.
  struct Segment {
    Index first_word, n_words;
    std::int32_t n_planes;
    double unit;
  };

  void plan(const ColumnCoding& coding);
  void pack_panel(const ColumnCoding& coding, Indices rows, Index panel);

  std::vector<Group> groups_;
  std::vector<Segment> segments_;
  bool is_coarse_;
  Index n_panels_, words_per_row_ = 0;
  Buffer<std::uint32_t> words_;
  Buffer<double> row_term_;  ///< What each row adds to all of its distances.
  Buffer<double> row_error_;
};

}  // namespace survrelief
