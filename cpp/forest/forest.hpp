#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

struct Node {
  static constexpr std::int32_t kLeaf = -1;

  std::int32_t feature;  ///< kLeaf for a leaf.
  float threshold;       ///< A numeric value goes left if it is at most this.
  /// The left child's place in the tree, with the right child after it; or a leaf's number.
  std::int32_t next;
  /// Bit 0: a missing value goes left. The other bits: 0 for a numeric split, or one more than the
  /// place of a nominal split's level set in `level_sets`.
  std::int32_t rule;

  bool is_leaf() const { return feature == kLeaf; }
  bool missing_left() const { return rule & 1; }
  Index level_set() const { return (rule >> 1) - 1; }
};

/// Whether a nominal value goes left. A level set is its number of levels followed by their bits.
inline bool level_goes_left(const std::uint32_t* set, float code, bool missing_left) {
  if (!(code >= 0 && static_cast<double>(code) < set[0])) return missing_left;
  const auto level = static_cast<std::uint32_t>(code);
  return (set[1 + level / 32] >> (level % 32)) & 1;
}

/// A forest is flat arrays. A leaf keeps only its own event times and hazard increments.
template <template <class> class Array>
struct ForestArrays {
  Array<Node> nodes;
  Array<std::int64_t> tree_start;  ///< Each tree's first node, and the total.
  Array<std::uint32_t> level_sets;
  Array<std::int64_t> leaf_start;  ///< Each leaf's first step, and the total.
  Array<std::int32_t> step_time;   ///< Indices into the training event times, increasing by leaf.
  Array<double> step_hazard;       ///< Deaths over weight at risk.
  Array<double> leaf_risk;         ///< The cumulative hazard summed over training event times.
  Array<double> step_competing;    ///< The competing events' hazard. Empty if there were none.
  Array<float> leaf_weight;        ///< Of its training rows. Empty in a forest of format 1.

  Index n_trees() const { return std::ssize(tree_start) - 1; }
};

template <class T>
using ConstSpan = std::span<const T>;
using Forest = ForestArrays<Buffer>;
using ForestView = ForestArrays<ConstSpan>;

/// Joins one-tree forests, releasing each as it goes.
Forest concatenate(std::vector<Forest> trees, const RunContext& run);

/// Throws unless every walk through the trees stays inside the arrays and ends at a leaf.
void check_nodes(const ForestView& forest, Index n_features, const RunContext& run);

/// Throws unless every leaf's steps lie inside the arrays and refer to one of `n_times` times.
void check_steps(const ForestView& forest, Index n_times, const RunContext& run);

}  // namespace survrelief
