#include "forest/node_statistics.hpp"

#include <bit>

namespace survrelief {

NodeStatistics::NodeStatistics(Index capacity, LeafLimits limits)
    : at_risk_(capacity),
      hazard_(capacity),
      score_(capacity),
      variance_factor_(capacity),
      leverage_(capacity),
      is_death_(capacity) {
  scan_rows_.score = score_.data();
  scan_rows_.at_risk = at_risk_.data();
  scan_rows_.variance_factor = variance_factor_.data();
  scan_rows_.is_death = is_death_.data();
  scan_rows_.min_rows = limits.rows;
  scan_rows_.min_deaths = limits.deaths;
  scan_rows_.min_weight = limits.weight;
}

bool NodeStatistics::compute(const NodeRows& node, Cause cause) {
  const Index n = node.n;
  if (n < 2 * Index{scan_rows_.min_rows}) return false;
  node_ = node;
  cause_ = cause;
  has_leverage_ = false;
  float* __restrict at_risk = at_risk_.data();
  float* __restrict hazard = hazard_.data();
  float* __restrict score = score_.data();
  float* __restrict factor = variance_factor_.data();
  std::int32_t* __restrict is_death = is_death_.data();

  std::int32_t n_deaths = 0, n_of_cause = 0;
  for (Index i = 0; i < n; ++i) {
    is_death[i] = node.outcome[i].has(Cause::event);
    n_deaths += is_death[i];
    n_of_cause += node.outcome[i].has(cause);
    score[i] = node.weight[i] * static_cast<float>(node.outcome[i].has(cause));
  }
  if (n_of_cause == 0 || n_deaths < 2 * Index{scan_rows_.min_deaths}) return false;

  // A time's deaths are booked on its last row, where everyone at risk has been passed. They are
  // a difference of running totals because a sum that restarts would branch on the data.
  float total = 0;
  double dead = 0;
  std::uint64_t booked = 0;
  for (Index i = 0; i < n; ++i) {
    at_risk[i] = total += node.weight[i];
    dead += score[i];
    const std::uint64_t before = booked, ends = -std::uint64_t{node.ends_risk_set(i)};
    booked = (std::bit_cast<std::uint64_t>(dead) & ends) | (booked & ~ends);
    hazard[i] = static_cast<float>(std::bit_cast<double>(booked) - std::bit_cast<double>(before));
  }
  if (total < 2 * scan_rows_.min_weight) return false;

  std::int32_t n_informative = 0;
  for (Index i = 0; i < n; ++i) {
    const float y = at_risk[i], d = hazard[i];
    hazard[i] = d / (y > 0.5f ? y : 1);  // Before anyone's entry nobody is at risk.
    const float ratio = hazard[i] * (y - d) / ((y - 1) * y);
    factor[i] = ratio > 0 && y > 1 ? ratio : 0;
    n_informative += factor[i] > 0;
  }
  double cumulative = 0;
  for (Index i = n - 1; i >= 0; --i) {
    cumulative += hazard[i];
    score[i] -= node.weight[i] * static_cast<float>(cumulative);
  }
  scan_rows_.weight = node.weight;
  scan_rows_.n = static_cast<std::int32_t>(n);
  scan_rows_.n_deaths = n_deaths;
  return n_informative > 0;
}

const float* NodeStatistics::leverage() {
  if (!std::exchange(has_leverage_, true)) {
    double sum = 0;
    for (Index i = node_.n - 1; i >= 0; --i) {
      sum += variance_factor_[i] * at_risk_[i];
      leverage_[i] = node_.weight[i] * static_cast<float>(sum);
    }
  }
  return leverage_.data();
}

double NodeStatistics::precise_statistic(const float* values, float threshold,
                                         bool missing_left) const {
  double y = 0, y_left = 0, d = 0, score = 0, variance = 0;
  for (Index i = 0; i < node_.n; ++i) {
    const float value = values[node_.position[i]];
    const double w = node_.weight[i], left = value != value ? missing_left : value <= threshold;
    y += w;
    y_left += w * left;
    d += w * node_.outcome[i].has(cause_);
    score += w * node_.outcome[i].has(cause_) * left;
    if (d == 0 || !node_.ends_risk_set(i)) continue;
    score -= d * y_left / y;
    if (y > 1) variance += d * (y - d) / (y - 1) * y_left * (y - y_left) / (y * y);
    d = 0;
  }
  return score * score / variance;
}

}  // namespace survrelief
