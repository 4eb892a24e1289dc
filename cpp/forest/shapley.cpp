// A leaf's part in feature i's value is its risk times (o_i - z_i) times the integral over t in
// [0, 1] of the product of g_j(t) = z_j (1 - t) + o_j t over the path's other features. Here z_j is
// the share of weight that the path's splits on j let through, and o_j is 1 if the row passes them
// all. That product is a polynomial, which Gauss-Legendre quadrature integrates exactly, so one
// walk carries its values at a few points down the tree and their sums back up.
#include "forest/shapley.hpp"

#include <cmath>
#include <numbers>

namespace survrelief {
namespace {

struct Quadrature {
  /// Newton's method on Legendre's polynomial. The start is a rational guess at the usual cosine,
  /// since each system's library rounds that differently.
  explicit Quadrature(Index n) : points(n), weights(n) {
    const auto order = static_cast<double>(n);
    for (Index k = 0; k < n; ++k) {
      const double angle = std::numbers::pi * (static_cast<double>(k) + 0.75) / (order + 0.5);
      double x = 1, slope = 1;
      for (int term = 24; term > 0; term -= 2) x = 1 - x * angle * angle / (term * (term - 1));
      for (int step = 0; step < 8; ++step) {
        double value = 1, before = 0;
        for (double j = 1; j <= order; ++j) {
          before = std::exchange(value, ((2 * j - 1) * x * value - (j - 1) * before) / j);
        }
        slope = order * (x * value - before) / (x * x - 1);
        x -= value / slope;
      }
      points[k] = (1 + x) / 2;
      weights[k] = 1 / ((1 - x * x) * slope * slope);
    }
  }
  std::vector<double> points, weights;
};

/// Rows are walked together, so that the loops over them vectorise.
constexpr Index kRows = 16;

class TreeWalk {
 public:
  TreeWalk(const ForestView& forest, Index tree)
      : forest_(forest), nodes_(forest.nodes.data() + forest.tree_start[tree]) {
    const Index n_nodes = forest.tree_start[tree + 1] - forest.tree_start[tree];
    cover_.resize(n_nodes);
    std::vector<Index> height(n_nodes, 0);
    for (Index k = n_nodes - 1; k >= 0; --k) {  // Children come after their parent.
      const Node& node = nodes_[k];
      cover_[k] = node.is_leaf() ? forest.leaf_weight[node.next]
                                 : cover_[node.next] + cover_[node.next + 1];
      require(cover_[k] > 0, "Every leaf needs a positive weight.");
      if (node.is_leaf()) {
        expected += cover_[k] * forest.leaf_risk[node.next];
      } else {
        height[k] = 1 + std::max(height[node.next], height[node.next + 1]);
      }
    }
    expected /= cover_[0];
    depth_ = height[0];
  }

  /// `x` and `out` are features x kRows.
  void add_values(const float* x, Index n_features, double* out, std::vector<Quadrature>& rules) {
    if (depth_ == 0) return;
    const Index n_points = (std::min(depth_, n_features) + 1) / 2;
    while (std::ssize(rules) <= n_points) rules.emplace_back(std::ssize(rules));
    const Quadrature& rule = rules[n_points];
    const Index size = n_points * kRows;
    std::vector<Level> path(depth_ + 1);
    Buffer<double> products((depth_ + 1) * size), sums((depth_ + 1) * size);
    std::fill_n(products.begin(), size, 1.0);
    for (Index depth = 0; depth >= 0;) {
      Level& level = path[depth];
      const Node& node = nodes_[level.node];
      double *product = &products[depth * size], *sum = &sums[depth * size];
      if (level.n_children_done == 0) {
        const double risk = node.is_leaf() ? forest_.leaf_risk[node.next] : 0;
        for (Index k = 0; k < size; ++k) sum[k] = risk * product[k];
      }
      if (!node.is_leaf() && level.n_children_done < 2) {
        path[depth + 1] = child(path, depth, x);
        ++level.n_children_done;
        descend(path[++depth], rule, product, product + size);
      } else if (--depth >= 0) {
        ascend(level, rule, sum, sum - size, out + level.feature * kRows);
      }
    }
  }

  double expected = 0;

 private:
  /// A node on the path, with z and o of the feature that led to it, before and after that split.
  struct Level {
    Index node = 0, feature = -1, n_children_done = 0;
    double z_before = 1, z = 1;
    double o_before[kRows] = {}, o[kRows] = {};
  };

  Level child(const std::vector<Level>& path, Index depth, const float* x) const {
    const Node& node = nodes_[path[depth].node];
    const bool is_left = path[depth].n_children_done == 0;
    Level level{node.next + !is_left, node.feature};
    Index last = depth;
    while (last > 0 && path[last].feature != node.feature) --last;
    level.z_before = path[last].z;
    level.z = level.z_before * cover_[level.node] / cover_[path[depth].node];
    for (Index i = 0; i < kRows; ++i) {
      const float value = x[node.feature * kRows + i];
      const bool goes_left =
          node.rule > 1 ? level_goes_left(forest_.level_sets.data() + node.level_set(), value,
                                          node.missing_left())
                        : (value <= node.threshold) | ((value != value) & node.missing_left());
      level.o_before[i] = last > 0 ? path[last].o[i] : 1;
      level.o[i] = level.o_before[i] * (goes_left == is_left);
    }
    return level;
  }

  /// As o is 0 or 1, any function of it is a + b o.
  static void descend(const Level& level, const Quadrature& rule, const double* __restrict above,
                      double* __restrict below) {
    for (Index q = 0; q < std::ssize(rule.points); ++q, above += kRows, below += kRows) {
      const double t = rule.points[q], inverse = 1 / (level.z_before * (1 - t) + t);
      const double barred = level.z / level.z_before;
      const double open = level.z * (1 - t) * inverse, passed = t * inverse;
      for (Index i = 0; i < kRows; ++i) {
        const double was_open = level.o_before[i];
        below[i] = above[i] * (barred * (1 - was_open) + open * was_open + passed * level.o[i]);
      }
    }
  }

  /// The feature gets the change in (o - z) / g at this split, times the sum over the leaves below.
  static void ascend(const Level& level, const Quadrature& rule, const double* __restrict below,
                     double* __restrict above, double* __restrict out) {
    for (Index q = 0; q < std::ssize(rule.points); ++q, above += kRows, below += kRows) {
      const double t = rule.points[q], scale = rule.weights[q] / (1 - t);
      const double after = scale / (level.z * (1 - t) + t);
      const double before = scale / (level.z_before * (1 - t) + t);
      for (Index i = 0; i < kRows; ++i) {
        out[i] += below[i] * (after * level.o[i] - before * level.o_before[i]);
        above[i] += below[i];
      }
    }
  }

  const ForestView& forest_;
  const Node* nodes_;
  std::vector<double> cover_;
  Index depth_;
};

}  // namespace

Shapley shapley_values(const ForestView& forest, const MatrixView& x, const RunContext& run) {
  check_nodes(forest, x.n_cols, run);
  require(forest.leaf_weight.size() == forest.leaf_risk.size(),
          "There must be one weight per leaf.");
  std::vector<TreeWalk> trees;
  Shapley result{Buffer<double>(x.n_rows * x.n_cols), 0};
  const auto n_trees = static_cast<double>(forest.n_trees());
  for (Index tree = 0; tree < forest.n_trees(); ++tree) {
    result.expected += trees.emplace_back(forest, tree).expected / n_trees;
  }
  const auto cols = index_range(0, x.n_cols);
  parallel_blocks(run, x.n_rows, kRows, [&](Index begin, Index end) {
    Buffer<float> rows(x.n_cols * kRows, 0.0f);
    load_columns(x, index_range(begin, end), cols, rows.data(), kRows);
    Buffer<double> sums(x.n_cols * kRows, 0.0);
    std::vector<Quadrature> rules;
    for (TreeWalk& tree : trees) {
      run.check_cancelled();
      tree.add_values(rows.data(), x.n_cols, sums.data(), rules);
    }
    for (Index i = begin; i < end; ++i) {
      for (Index j = 0; j < x.n_cols; ++j) {
        result.values[i * x.n_cols + j] = sums[j * kRows + i - begin] / n_trees;
      }
    }
  });
  return result;
}

}  // namespace survrelief
