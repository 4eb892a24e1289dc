#pragma once

#include <cmath>
#include <limits>

#include "forest/node_statistics.hpp"

namespace survrelief {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Split {
  double statistic = -kInfinity;
  std::int32_t feature = -1;
  float threshold = 0;
  bool missing_left = false;
  std::vector<std::uint32_t> level_set;  ///< Empty for a numeric split.

  bool is_found() const { return feature >= 0; }
};

/// Keeps the best cut offered for a node. Of equal cuts it keeps the first feature's lowest.
class BestSplit {
 public:
  /// The scan works in single precision. If `is_strict`, statistics too close for that to order
  /// are computed again in double precision.
  BestSplit(const TrainingData& data, const NodeStatistics& statistics, bool is_strict)
      : data_(data), statistics_(statistics), tolerance_(is_strict ? 2e-5 : 0) {}

  /// No cut whose statistic is at most this can win.
  double bar() const { return bar_; }
  Split& split() { return split_; }

  void offer(std::int32_t feature, const CutLanes& cuts, const CutSums& sums, Index n_lanes,
             Index first_lane = 0) {
    for (Index lane = first_lane; lane < n_lanes; ++lane) {
      if (sums.statistic[lane] > bar_) {
        consider({sums.statistic[lane],
                  feature,
                  cuts.threshold[lane],
                  cuts.missing_left[lane] != 0,
                  {}});
      }
    }
  }

  void replace(Split split) {
    split_ = std::move(split);
    bar_ = split_.statistic - tolerance_ * std::abs(split_.statistic);
    precise_ = -1;
  }

 private:
  void consider(Split cut) {
    const bool is_close = tolerance_ > 0 && split_.is_found() && split_.level_set.empty() &&
                          cut.statistic < split_.statistic * (1 + tolerance_);
    if (!is_close) {
      if (cut.statistic > split_.statistic) replace(std::move(cut));
      return;
    }
    if (precise_ < 0) precise_ = precise(split_);
    const double challenger = precise(cut);
    const bool wins_ties = cut.feature == split_.feature &&
                           cut.missing_left == split_.missing_left &&
                           cut.threshold < split_.threshold;
    if (challenger > precise_ * (wins_ties ? 1 - 1e-12 : 1 + 1e-12)) {
      replace(std::move(cut));
      precise_ = challenger;
    }
  }

  double precise(const Split& cut) const {
    return statistics_.precise_statistic(data_.values(cut.feature), cut.threshold,
                                         cut.missing_left);
  }

  const TrainingData& data_;
  const NodeStatistics& statistics_;
  double tolerance_, bar_ = -kInfinity, precise_ = -1;
  Split split_;
};

}  // namespace survrelief
