#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace survrelief {

/// Points in time with the ranks of their risks, which count from 0.
struct RankedTimes {
  std::span<const double> time;
  std::span<const std::int32_t> rank;
};

/// For each query, three sums of the weights of the items that are not earlier: of those with a
/// lower rank, an equal rank, and any rank. Weights may be negative, so that two items can mark the
/// ends of a stay. Takes O(n log n) time.
Buffer<double> later_weights(const RankedTimes& queries, const RankedTimes& items,
                             std::span<const double> weight, const RunContext& run);

}  // namespace survrelief
