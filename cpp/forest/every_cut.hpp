#pragma once

#include "forest/best_split.hpp"

namespace survrelief {

/// Finds a numeric column's best cut among all of them, by branch and bound.
///
/// Scores are prefix sums, so all are cheap; only variances need a walk through time. Sixteen
/// cuts are walked at once. Between two of those the variance can fall no faster than the leverage
/// of the rows that cross, which bounds every other statistic from above. Cuts that cannot beat
/// the best so far are dropped and the rest are walked in turn. One or two walks usually suffice.
class EveryCut {
 public:
  EveryCut(const TrainingData& data, NodeStatistics& statistics, const RunContext& run);

  void search(std::int32_t feature, const ScanColumn& column, BestSplit& best);

 private:
  struct Candidate {
    float threshold, squared_score;
    double leverage;  ///< Summed over the left rows.
  };

  void sort_rows(std::int32_t feature);
  Index list_candidates(const float* values, Index n_present, bool missing_left);
  void prune_until_done(std::int32_t feature, const ScanColumn& column, bool missing_left,
                        Index n_open, BestSplit& best);

  const TrainingData& data_;
  NodeStatistics& statistics_;
  const RunContext& run_;
  Buffer<std::uint64_t> occupied_, occupied_words_;
  Buffer<std::int32_t> row_of_rank_, sorted_;
  Buffer<Candidate> open_;
};

}  // namespace survrelief
