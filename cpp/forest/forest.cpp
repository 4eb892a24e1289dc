#include "forest/forest.hpp"

#include <limits>

namespace survrelief {

Forest concatenate(std::vector<Forest> trees, const RunContext& run) {
  struct Start {
    Index node = 0, level_set = 0, leaf = 0, step = 0;
  };
  std::vector<Start> starts(1);
  for (const Forest& tree : trees) {
    const Start last = starts.back();
    starts.push_back(
        {last.node + std::ssize(tree.nodes), last.level_set + std::ssize(tree.level_sets),
         last.leaf + std::ssize(tree.leaf_risk), last.step + std::ssize(tree.step_time)});
  }
  const Start total = starts.back();
  constexpr Index kLimit = std::numeric_limits<std::int32_t>::max();
  require(total.leaf < kLimit && total.level_set < kLimit / 2,
          "The forest is too large: grow fewer trees or larger leaves.");
  Forest forest;
  forest.nodes.resize(total.node);
  forest.level_sets.resize(total.level_set);
  forest.leaf_start.resize(total.leaf + 1);
  forest.leaf_risk.resize(total.leaf);
  forest.step_time.resize(total.step);
  forest.step_hazard.resize(total.step);
  forest.leaf_weight.resize(total.leaf);
  const auto has_competing = [](const Forest& tree) { return !tree.step_competing.empty(); };
  if (std::ranges::any_of(trees, has_competing)) forest.step_competing.resize(total.step);
  for (const Start& start : starts) forest.tree_start.push_back(start.node);
  forest.leaf_start.back() = total.step;
  parallel_for(run, std::ssize(trees), [&](Index t) {
    const Forest tree = std::move(trees[t]);
    const Start& start = starts[t];
    std::ranges::transform(tree.nodes, forest.nodes.begin() + start.node, [&](Node node) {
      if (node.is_leaf()) node.next += static_cast<std::int32_t>(start.leaf);
      if (node.level_set() >= 0) node.rule += static_cast<std::int32_t>(2 * start.level_set);
      return node;
    });
    for (Index leaf = 0; leaf < std::ssize(tree.leaf_risk); ++leaf) {
      forest.leaf_start[start.leaf + leaf] = start.step + tree.leaf_start[leaf];
    }
    std::ranges::copy(tree.level_sets, forest.level_sets.begin() + start.level_set);
    std::ranges::copy(tree.leaf_risk, forest.leaf_risk.begin() + start.leaf);
    std::ranges::copy(tree.step_time, forest.step_time.begin() + start.step);
    std::ranges::copy(tree.step_hazard, forest.step_hazard.begin() + start.step);
    std::ranges::copy(tree.leaf_weight, forest.leaf_weight.begin() + start.leaf);
    if (has_competing(tree)) {
      std::ranges::copy(tree.step_competing, forest.step_competing.begin() + start.step);
    }
  });
  return forest;
}

void check_nodes(const ForestView& forest, Index n_features, const RunContext& run) {
  require(forest.n_trees() > 0 && forest.tree_start.front() == 0 &&
              forest.tree_start.back() == std::ssize(forest.nodes) &&
              std::ranges::adjacent_find(forest.tree_start, std::greater_equal{}) ==
                  forest.tree_start.end(),
          "The forest is damaged: its trees do not cover its nodes.");
  const Index n_leaves = std::ssize(forest.leaf_risk), n_words = std::ssize(forest.level_sets);
  parallel_for(run, forest.n_trees(), [&](Index t) {
    const Node* nodes = forest.nodes.data() + forest.tree_start[t];
    const Index size = forest.tree_start[t + 1] - forest.tree_start[t];
    bool is_sound = true;
    for (Index i = 0; i < size; ++i) {
      const Node& node = nodes[i];
      // Children come after their parent, so no walk can loop.
      const Index lowest = node.is_leaf() ? 0 : i + 1, limit = node.is_leaf() ? n_leaves : size - 1;
      is_sound &= (node.feature >= Node::kLeaf) & (node.feature < n_features) & (node.rule >= 0) &
                  (node.next >= lowest) & (node.next < limit);
      if (const Index set = node.level_set(); set >= 0) {
        is_sound &= set < n_words && set + ceil_div(forest.level_sets[set], 32) < n_words;
      }
    }
    require(is_sound, "The forest is damaged: a node points outside it.");
  });
}

void check_steps(const ForestView& forest, Index n_times, const RunContext& run) {
  const Index n_steps = std::ssize(forest.step_time);
  require(forest.leaf_start.size() == forest.leaf_risk.size() + 1 &&
              forest.leaf_start.front() == 0 && forest.leaf_start.back() == n_steps &&
              std::ssize(forest.step_hazard) == n_steps &&
              (forest.step_competing.empty() || std::ssize(forest.step_competing) == n_steps) &&
              std::ranges::is_sorted(forest.leaf_start),
          "The forest is damaged: its leaves do not cover its steps.");
  parallel_blocks(run, n_steps, 1 << 18, [&](Index begin, Index end) {
    bool is_sound = true;
    for (Index s = begin; s < end; ++s) {
      is_sound &= (forest.step_time[s] >= 0) & (forest.step_time[s] < n_times) &
                  (forest.step_hazard[s] >= 0) & (forest.step_hazard[s] <= 1);
      if (!forest.step_competing.empty()) {
        is_sound &= (forest.step_competing[s] >= 0) & (forest.step_competing[s] <= 1);
      }
    }
    require(is_sound, "The forest is damaged: a leaf holds an impossible step.");
  });
}

}  // namespace survrelief
