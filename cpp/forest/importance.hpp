#pragma once

#include "forest/forest.hpp"
#include "forest/resample.hpp"

namespace survrelief {

struct TrainingOutcomes {
  std::span<const double> time;
  std::span<const bool> event;
};

struct Importances {
  Buffer<double> mean, se;
};

/// For each group of columns, the fall in the forest's out-of-bag Harrell's C when the group is
/// shuffled, as whole rows, among each tree's out-of-bag patients. The standard error is the paired
/// infinitesimal jackknife over patients. A group that no tree uses gets exactly 0.
Importances permutation_importance(const ForestView& forest, const MatrixView& x,
                                   const TrainingOutcomes& outcomes, const Resampler& resampler,
                                   const std::vector<std::vector<std::int32_t>>& groups,
                                   std::uint64_t seed, const RunContext& run);

}  // namespace survrelief
