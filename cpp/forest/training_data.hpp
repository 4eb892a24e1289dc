#pragma once

#include "forest/resample.hpp"
#include "runtime/matrix.hpp"

namespace survrelief {

struct TrainingSet {
  MatrixView x;
  /// 0 for a numeric column; for a nominal one, its number of levels, which are coded from 0.
  Indices n_levels;
  /// How many distinct event times are at or before each row's time.
  Indices time_rank;
  std::span<const bool> event;
};

/// A time rank and an event flag in one word. Rows of one rank share their risk sets.
struct Outcome {
  std::int32_t bits;

  std::int32_t time_rank() const { return bits >> 1; }
  std::int32_t is_death() const { return bits & 1; }
};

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
  Index n_event_times = 0;
  std::vector<Column> columns;

 private:
  void order_rows(const TrainingSet& set, const Resampler& resampler);
  void describe(Index col, std::int32_t n_levels, Index n_cuts, const RunContext& run);

  Index stride_;
  Buffer<float> values_;
  Buffer<std::int32_t> ranks_;
};

}  // namespace survrelief
