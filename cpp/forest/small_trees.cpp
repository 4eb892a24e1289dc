#include "forest/small_trees.hpp"

#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

/// Per tree, on average. With more, the narrowest vectors would be clearly slower than a `Router`.
constexpr Index kMostNodes = 160;
constexpr std::uint32_t kMostLevels = 32;

}  // namespace

std::optional<SmallTrees> SmallTrees::of(const ForestView& forest, Index n_features) {
  if (std::ssize(forest.nodes) > kMostNodes * forest.n_trees()) return std::nullopt;
  SmallTrees trees;
  std::vector<std::int32_t> column_of(n_features, -1);
  for (const Node& node : forest.nodes) {
    if (!node.is_leaf()) column_of[node.feature] = 0;
  }
  for (std::int32_t feature = 0; feature < n_features; ++feature) {
    if (column_of[feature] < 0) continue;
    column_of[feature] = static_cast<std::int32_t>(trees.features_.size());
    trees.features_.push_back(feature);
  }
  trees.splits_.reserve(forest.nodes.size() / 2);
  trees.first_split_.push_back(0);
  for (Index tree = 0; tree < forest.n_trees(); ++tree) {
    const Node* nodes = forest.nodes.data() + forest.tree_start[tree];
    const Index n_nodes = forest.tree_start[tree + 1] - forest.tree_start[tree];
    for (std::int32_t place = 0; place < n_nodes; ++place) {
      const Node& node = nodes[place];
      if (node.is_leaf()) continue;
      SweptSplit split{place, node.next, column_of[node.feature], node.threshold,
                       0,     false,     node.missing_left()};
      if (node.level_set() >= 0) {
        const std::uint32_t* set = forest.level_sets.data() + node.level_set();
        if (set[0] > kMostLevels) return std::nullopt;
        split.is_nominal = true;
        split.limit = static_cast<float>(set[0]);
        split.left_levels = set[0] > 0 ? set[1] : 0;
      }
      trees.splits_.push_back(split);
    }
    trees.first_split_.push_back(std::ssize(trees.splits_));
  }
  return trees;
}

SmallTrees::Band::Band(const SmallTrees& trees)
    : trees_(trees), values_(trees.features_.size() * kSweptRows) {}

void SmallTrees::Band::load(const MatrixView& x, Index begin, Index end) {
  begin_ = begin;
  if (end - begin < kSweptRows) std::ranges::fill(values_, 0.0f);
  load_columns(x, index_range(begin, end), trees_.features_, values_.data(), kSweptRows);
}

const std::int32_t* SmallTrees::Band::route(Index tree, Indices rows) {
  const Index first = trees_.first_split_[tree];
  kernels().sweep_splits(trees_.splits_.data() + first, trees_.first_split_[tree + 1] - first,
                         values_.data(), node_of_);
  if (rows.size() < kSweptRows) {
    for (Index k = 0; k < std::ssize(rows); ++k) node_of_[k] = node_of_[rows[k] - begin_];
  }
  return node_of_;
}

}  // namespace survrelief
