// The vector kernels' interface. It is included by objects built for each instruction set, so it
// holds no inline code: the linker could otherwise give every caller the AVX copy.
#pragma once

#include <cstdint>

namespace survrelief {

/// Every kernel sums floats in this many lanes whatever the register width, and in a fixed order,
/// so each instruction set gives the same bits.
constexpr int kLanes = 16;

/// A tree node's rows, latest time first. See `NodeStatistics` for the definitions.
struct ScanRows {
  const float* weight;
  const float* score;
  const float* at_risk;
  const float* variance_factor;
  const std::int32_t* is_death;  ///< Read only if `min_deaths` is positive.
  std::int32_t n, n_deaths;
  std::int32_t min_rows, min_deaths;  ///< What each side of a cut must hold.
  float min_weight;
};

/// Row i has the value `values[offset[i]]`. The same offsets of `upcoming` are prefetched.
struct ScanColumn {
  const float* values;
  const float* upcoming;
  const std::int32_t* offset;
  bool has_missing;
};

/// Four columns with no missing values. Each has four of the cuts.
struct FourColumns {
  const float *values[4], *upcoming[4];
  const std::int32_t* offset;
};

/// A row goes left if its value is at most the threshold, or is missing and `missing_left` is -1.
struct alignas(64) CutLanes {
  float threshold[kLanes];
  std::int32_t missing_left[kLanes];
};

/// The log-rank statistic of each cut, score^2 / variance; minus infinity if it is not allowed.
struct alignas(64) CutSums {
  double score[kLanes], variance[kLanes], statistic[kLanes];
};

/// Three words per row, which travel together.
struct RowWords {
  std::int32_t* position;
  void *outcome, *weight;
};

/// Moves the rows whose value goes left to the front, keeping both sides in order.
struct PartitionJob {
  RowWords rows, spare;
  const float* values;  ///< By position.
  std::int32_t n;
  float threshold;
  bool missing_left;
};
struct Partition {
  std::int32_t n_left;
  float left_high, right_low;  ///< The values on either side of the cut.
  bool has_missing;
};

/// Sends the rows that are at `node` to `left_child`, or to the node after that.
struct SweptSplit {
  std::int32_t node, left_child, column;
  float limit;                ///< The threshold; or if it is nominal, the number of levels.
  std::uint32_t left_levels;  ///< A bit for each.
  bool is_nominal, missing_left;
};
constexpr int kSweptRows = 64;

/// A panel interleaves 16 rows: word w of row r is at [w * kLanes + r].
/// A panel kernel adds `unit` times a sum over words to out[row of a * out_stride + row of b].
struct PanelPair {
  const std::uint32_t *a, *b;
  std::int32_t n_words;   ///< At most kPanelChunk, counted per plane.
  std::int32_t n_rows_a;  ///< Later rows of `a` may be skipped.
  double unit;
  double* out;
  std::int32_t out_stride;
  const std::uint32_t* upcoming;  ///< `sum_minima` prefetches a quarter panel from here.
};
constexpr int kPanelChunk = 128;

/// Added to fixed-point values so that their bits, read as floats, are normal numbers in the same
/// order. SSE2 has a minimum for floats but none for 32-bit integers.
constexpr std::uint32_t kFixedPointBias = 1u << 23;

/// A coarse value is a fixed-point one without so many bits. Less the bias it fits 13 signed bits,
/// so two share a word and the halves of kCoarseWords words can be added before they overflow.
constexpr int kCoarseShift = 11, kCoarseBias = 3520, kCoarseWords = 8;

/// Adds the Manhattan distances between kByteRows rows of `a` and of `b` to `out`.
struct ByteRows {
  const std::uint8_t *a, *b;
  std::int64_t stride, n_bytes;  ///< The second is a multiple of 64.
  std::int32_t* out;
  std::int64_t out_stride;
};
constexpr int kByteRows = 4;

/// Sums weight * min(code, code) over each target's `n_each` neighbours, for rows x kCodeStrip
/// codes. `sums` has the even columns, then the odd ones.
struct CodeStrip {
  const std::int16_t* codes;
  const std::int32_t *targets, *neighbors;
  const std::int16_t* weights;
  std::int64_t n_targets, n_each;
  std::int32_t* sums;
};
constexpr int kCodeStrip = 128, kLargestCode = 63, kLargestPairWeight = 31;

/// The lengths that `dot` and `add_multiple` take are multiples of this.
constexpr int kVectorStep = 2 * kLanes;

/// So many products of a byte and a short, each at its largest, fit in 32 bits.
constexpr int kByteRun = 512, kLargestByte = 127, kLargestShort = 32767;

/// The tile of `add_weighted_rows`. An odd number of cache lines spreads its rows over the sets.
constexpr int kSumRows = 8, kSumStrip = 65 * kLanes;

/// Adds weight * min(|difference|, 1) over the pairs (`first[g]`, `second[k]`), for k in
/// [`start[g]`, `start[g + 1]`), to `sums`. A row has kLanes doubles or kSingleStrip floats.
constexpr int kSingleStrip = 64;
template <class Real>
struct PairStrip {
  const Real* values;
  const Real* if_missing;  ///< The difference of a pair with a NaN; null if the strip has none.
  bool has_nominal;        ///< Otherwise no difference exceeds 1.
  const std::int32_t* first;
  const std::int64_t* start;
  const std::int32_t* second;
  const Real* weight;
  std::int64_t n_groups;
  double* sums;
};

/// Turns the listed columns of a panel of floats into a panel of fixed-point values.
struct ScaledColumn {
  std::int32_t column;
  float fill, offset, factor;  ///< A value becomes (value - offset) * factor; NaN counts as `fill`.
};
struct ScaleJob {
  const float* panel;
  const float* upcoming;  ///< The same columns of this panel are prefetched.
  const ScaledColumn* columns;
  std::int32_t n_columns;  ///< At most kPanelChunk.
  float largest;           ///< Results are held between 0 and this.
  std::uint32_t* out;
  double* row_sums;  ///< Added to.
};

/// Adds coefficient * |difference| over the pairs (a, b < a), a in [first_row, last_row), to `out`,
/// for a strip of rows x kMarginStrip values.
struct MarginJob {
  const float* strip;
  std::int32_t first_row, last_row;
  const float* coefficients;
  double* out;
};
constexpr int kMarginStrip = 64;

/// This many I-RELIEF fits share their table look-ups. Their numbers are interleaved.
constexpr int kBatch = 16;
constexpr int kPatternBits = 6, kMostPatterns = 8;

/// For each column j, adds (values[j] - centres[j]) times the sum of its table entries to sums[j].
struct LookupJob {
  const float* tables;                 ///< n_patterns x 2^kPatternBits x kBatch.
  const std::uint8_t* patterns;        ///< Columns x n_patterns, each times 4 to save a shift.
  std::int32_t n_patterns, n_columns;  ///< The first is a multiple of 4.
  const float *values, *centres;
  float* sums;
};

/// Adds coefficient * (|fill - value| - |value|) over a column's known values to kBatch sums.
struct FillJob {
  const float *values, *coefficients, *fill;
  std::int32_t n_values;  ///< A multiple of 4.
  float* sums;
};

constexpr int kPanelPatients = 64, kSummedGenes = 4;

/// Writes one column's z-scores as whole numbers of `step`. See `round_genes`.
struct RoundingJob {
  const float* values;
  std::int64_t length;  ///< A multiple of kLanes. NaN follows the column's `n_rows` values.
  double n_rows, step;
  std::int8_t* codes;
};
struct ColumnScale {
  double mean, scale;
};

/// Adds the inner products of two panels' patients to a square tile. A panel is pairs of genes x
/// kPanelPatients, with a signed code in each half of a word.
struct PairPanels {
  const std::uint32_t *a, *b;
  std::int64_t n_pairs;
  float* out;
};

/// Adds units[k] times the sum of weights[k * length + i] * genes[g][i], or times its square, to
/// out[k * out_stride + g]. The sum must fit in 32 bits.
struct CodeSums {
  const std::int8_t* genes[kSummedGenes];
  const std::int16_t* weights;
  const float* units;
  std::int64_t n_sums;
  std::int64_t length;  ///< A multiple of kPanelPatients.
  bool is_squared;
  float* out;
  std::int64_t out_stride;
};

/// By column: the number of known values, and the sums of their gaps from the origin and of the
/// squares of those. An origin that is still NaN becomes the next value.
struct Moments {
  double *origins, *counts, *sums, *squares;
};
constexpr int kMomentRows = 8;

struct Kernels {
  /// Evaluates 16 cuts in one walk over a node's rows.
  void (*scan_cuts)(const ScanRows&, const ScanColumn&, const CutLanes&, CutSums&);

  void (*scan_four_columns)(const ScanRows&, const FourColumns&, const CutLanes&, CutSums&);
  Partition (*partition_rows)(const PartitionJob&);
  /// The leaf node of each of kSweptRows rows, whose `values` are stored by column. A parent's
  /// split must come before its children's.
  void (*sweep_splits)(const SweptSplit* splits, std::int64_t n, const float* values,
                       std::int32_t* node_of);

  /// Sums the smaller of each two fixed-point values, less the bias.
  void (*sum_minima)(const PanelPair&);

  /// Counts the bit positions that differ in any of `n_planes` consecutive words.
  void (*count_mismatches)(const PanelPair&, int n_planes);

  void (*sum_pair_differences)(const PairStrip<double>&);
  void (*sum_single_differences)(const PairStrip<float>&);
  /// Sums the smaller of each two coarse values, over a multiple of kCoarseWords words.
  void (*sum_coarse_minima)(const PanelPair&);
  /// For rows x kCodeStrip fixed-point values, adds each pair's distance less its coarse one.
  void (*add_rounding_gaps)(const std::int32_t* strip, const std::int32_t* pairs,
                            std::int64_t n_pairs, std::int64_t* gaps);
  /// Maps each column of rows x kCodeStrip values from its range to the codes up to kLargestCode.
  void (*code_strip)(const float* strip, std::int64_t n_rows, std::uint8_t* codes,
                     std::int64_t stride);
  void (*add_byte_distances)(const ByteRows&);
  void (*sum_weighted_minima)(const CodeStrip&);

  ColumnScale (*round_column)(const RoundingJob&);
  void (*add_panel_products)(const PairPanels&);
  void (*add_code_sums)(const CodeSums&);

  void (*scale_panel)(const ScaleJob&);
  void (*sum_margins)(const MarginJob&);
  void (*look_up_margins)(const LookupJob&);
  void (*move_to_fill)(const FillJob&);
  /// Replaces a value above k of 63 knots by scores[k], or by scores[64 + k] if it equals the next.
  void (*score_places)(const float* knots, const float* scores, float* values, std::int32_t n);
  float (*dot)(const float* a, const float* b, std::int64_t n);
  void (*add_multiple)(float* target, const float* x, float factor, std::int64_t n);
  /// (value - centre) * factor, held within `largest` of 0; or 0 where that is NaN.
  void (*standardize)(const double* values, const double* centres, const double* factors,
                      std::int64_t n, float largest, float* out);
  /// Rounds to whole numbers of the step that it returns, and leaves the errors in `values`.
  float (*round_to_bytes)(float* values, std::int64_t n, std::int8_t* bytes);
  /// Of at most kByteRun values.
  std::int32_t (*dot_bytes)(const std::int8_t* a, const std::int16_t* b, std::int64_t n);
  /// Adds a tile's rows to each row of `sums`, by that sum's `kSumRows` weights. The last sum takes
  /// their squares.
  void (*add_weighted_rows)(const float* tile, const float* weights, std::int64_t n_sums,
                            float* sums);
  void (*add_floats_to_moments)(const float* const (&rows)[kMomentRows], std::int64_t n,
                                const Moments&);
  void (*add_doubles_to_moments)(const double* const (&rows)[kMomentRows], std::int64_t n,
                                 const Moments&);
};

}  // namespace survrelief
