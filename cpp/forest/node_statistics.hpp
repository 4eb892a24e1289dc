#pragma once

#include "forest/training_data.hpp"
#include "simd/kernels.hpp"

namespace survrelief {

/// The distinct rows of a node, latest first.
struct NodeRows {
  std::int32_t* position;  ///< In the training data.
  Outcome* outcome;
  float* weight;
  Index n;

  NodeRows slice(Index begin, Index end) const {
    return {position + begin, outcome + begin, weight + begin, end - begin};
  }

  /// Whether row i is the last of its time, so that the running totals there are a risk set's.
  bool ends_risk_set(Index i) const {
    return i + 1 == n || outcome[i].time_rank() != outcome[i + 1].time_rank();
  }
};

/// What each child of a split must hold.
struct LeafLimits {
  std::int32_t rows, deaths;
  float weight;
};

/// The parts of the log-rank statistic that every cut of a node shares.
///
/// At each event time let Y be the weight at risk, d the deaths, H the Nelson-Aalen estimate and
/// c = d (Y - d) / (Y - 1), or 0 where Y is 1. A cut's score is the sum of w (event - H) over its
/// left rows, and its variance is the sum over times of c YL (Y - YL) / Y^2.
class NodeStatistics {
 public:
  NodeStatistics(Index capacity, LeafLimits limits);

  /// For one cause's hazard. Returns false if no split of these rows can be both allowed and
  /// informative. The limit on deaths always counts the event itself.
  bool compute(const NodeRows& node, Cause cause);

  const NodeRows& node() const { return node_; }
  const ScanRows& scan_rows() const { return scan_rows_; }

  /// For each row, w times the sum of c / Y up to its time. Moving a row across a cut changes the
  /// variance by at most this.
  const float* leverage();

  /// The statistic of one numeric cut, in double precision throughout.
  double precise_statistic(const float* values, float threshold, bool missing_left) const;

 private:
  NodeRows node_{};
  Cause cause_ = Cause::event;
  ScanRows scan_rows_{};
  Buffer<float> at_risk_, hazard_, score_, variance_factor_, leverage_;
  Buffer<std::int32_t> is_death_;
  bool has_leverage_ = false;
};

}  // namespace survrelief
