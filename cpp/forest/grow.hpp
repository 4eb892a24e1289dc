#pragma once

#include "forest/forest.hpp"
#include "forest/training_data.hpp"

namespace survrelief {

/// Size limits count distinct rows; a row's weight or bootstrap count enters only the statistic,
/// the curves and `min_weight_fraction_leaf`.
struct ForestOptions {
  Index n_estimators;
  Index min_samples_leaf, min_samples_split, min_deaths_leaf;
  double min_weight_fraction_leaf;
  Index max_depth;       ///< Negative for no limit.
  Index max_leaf_nodes;  ///< 0 for no limit; otherwise the strongest splits are made first.
  Index n_cuts;          ///< 0 to try every cut.
  std::uint64_t seed;
  std::vector<std::int32_t> block_of_feature;
  std::vector<Index> max_features;  ///< One per block.
};

/// Grows survival trees on the exact log-rank statistic.
Forest grow_forest(const TrainingSet& set, const Resampler& resampler, const ForestOptions& options,
                   const RunContext& run);

}  // namespace survrelief
