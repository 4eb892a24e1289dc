#pragma once

#include "forest/resample.hpp"
#include "runtime/matrix.hpp"

namespace survrelief {

struct TrainingSet {
  MatrixView x;
  /// 0 for a numeric column; for a nominal one, its number of levels, which are coded from 0.
  Indices n_levels;
  /// How many distinct event times, of either cause, are at or before each row's time.
  Indices time_rank;
  std::span<const bool> event;
  std::span<const bool> competing;  ///< Empty if there are no competing events.
  Indices entry_rank;               ///< The same count for each entry. Empty if none is late.
};

/// Each is also the place of its flag in `Outcome`.
enum class Cause { event = 0, competing = 1 };

/// A time rank and three flags in one word. Rows of one rank share their risk sets.
struct Outcome {
  static constexpr int kEntryFlag = 2, kFlags = 3;
  std::int32_t bits;

  std::int32_t time_rank() const { return bits >> kFlags; }
  std::int32_t has(Cause cause) const { return (bits >> static_cast<int>(cause)) & 1; }
  std::int32_t is_entry() const { return (bits >> kEntryFlag) & 1; }
};

/// With late entry, every patient has a second row at their entry, whose weight is minus their
/// own. Summed from the latest row on, the weights are then those at risk, and the scan needs no
/// other change. The two rows have the same values, so no split parts them.
///
/// The training rows, latest first, as float32 columns. Nodes keep that order by partitioning
/// stably, so times are sorted only here.
class TrainingData {
 public:
  struct Column {
    bool has_missing = false, is_constant = false;
    /// Positive only for a nominal column of three or more levels; two are split like numbers.
    std::int32_t n_levels = 0;
    /// A numeric column's distinct values if they are few enough for each to be tried as a cut.
    std::vector<float> few_values;
  };

  /// `n_cuts` is 0 when every cut is to be tried.
  TrainingData(const TrainingSet& set, const Resampler& resampler, Index n_cuts,
               const RunContext& run);

  Index n_rows() const { return std::ssize(source_row); }
  const float* values(Index col) const { return values_.data() + col * stride_; }
  /// Each row's place when the column is sorted, missing values last. Only for every cut.
  const std::int32_t* ranks(Index col) const { return ranks_.data() + col * stride_; }

  Buffer<std::int32_t> source_row;
  Buffer<Outcome> outcome;
  Index n_event_times = 0, rows_per_patient = 1;
  bool has_competing = false;
  std::vector<Column> columns;
  std::vector<bool> is_plain;  ///< By column: continuous, with no missing value.

 private:
  void order_rows(const TrainingSet& set, const Resampler& resampler);
  void describe(Index col, std::int32_t n_levels, Index n_cuts, const RunContext& run);

  Index stride_;
  Buffer<float> values_;
  Buffer<std::int32_t> ranks_;
};

}  // namespace survrelief
