#pragma once

#include "forest/forest.hpp"

namespace survrelief {

struct Shapley {
  Buffer<double> values;  ///< Rows x features.
  double expected;        ///< A row's values sum to its mean leaf risk less this.
};

/// Exact Shapley values of the mean leaf risk. At a split on a feature outside the coalition, a row
/// goes both ways in proportion to `leaf_weight`, as in Lundberg's TreeSHAP.
Shapley shapley_values(const ForestView& forest, const MatrixView& x, const RunContext& run);

}  // namespace survrelief
