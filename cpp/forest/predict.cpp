#include "forest/predict.hpp"

#include <limits>

#include "forest/router.hpp"
#include "forest/small_trees.hpp"

namespace survrelief {
namespace {

double any_hazard(const ForestView& forest, Index step) {
  if (forest.step_competing.empty()) return forest.step_hazard[step];
  return std::min(forest.step_hazard[step] + forest.step_competing[step], 1.0);
}

/// Calls `start(begin, end)` for blocks of rows, then `visit(row, tree, node, leaf)` for each tree
/// in order, then `finish(row, n_trees)` with the number of trees that the row visited, or NaN.
template <class Start, class Visit, class Finish>
void walk(const ForestView& forest, const Query& query, Index bytes_per_row, const RunContext& run,
          const Start& start, const Visit& visit, const Finish& finish) {
  const MatrixView& x = query.x;
  check_nodes(forest, x.n_cols, run);
  std::optional<OutOfBag> out_of_bag;
  if (query.out_of_bag) {
    require(query.out_of_bag->n_rows() == x.n_rows, "Out-of-bag results need the training rows.");
    out_of_bag.emplace(*query.out_of_bag, forest.n_trees(), run);
  }
  const auto walk_rows = [&](Index begin, Index end, const auto& route) {
    start(begin, end);
    Buffer<std::int32_t> rows = index_range(begin, end);
    std::vector<std::int32_t> n_visits(end - begin, 0);
    for (Index tree = 0; tree < forest.n_trees(); ++tree) {
      run.check_cancelled();
      Index n = end - begin;
      if (out_of_bag) {
        n = 0;
        for (Index row = begin; row < end; ++row) {
          rows[n] = static_cast<std::int32_t>(row);
          n += out_of_bag->contains(tree, row);
          n_visits[row - begin] += out_of_bag->contains(tree, row);
        }
      }
      const std::int32_t* node = route(tree, Indices(rows).first(n));
      const Node* nodes = forest.nodes.data() + forest.tree_start[tree];
      for (Index k = 0; k < n; ++k) visit(rows[k], tree, node[k], nodes[node[k]].next);
    }
    for (Index row = begin; row < end; ++row) {
      const Index count = out_of_bag ? n_visits[row - begin] : forest.n_trees();
      finish(row,
             count > 0 ? static_cast<double>(count) : std::numeric_limits<double>::quiet_NaN());
    }
  };
  // Listing the splits is repaid only by a full band of rows.
  if (const auto small = x.n_rows < kSweptRows ? std::nullopt : SmallTrees::of(forest, x.n_cols)) {
    parallel_blocks(run, x.n_rows, 4 * kSweptRows, [&](Index begin, Index end) {
      SmallTrees::Band band(*small);
      for (Index first = begin; first < end; first += kSweptRows) {
        const Index last = std::min(first + kSweptRows, end);
        band.load(x, first, last);
        walk_rows(first, last, [&](Index tree, Indices rows) { return band.route(tree, rows); });
      }
    });
    return;
  }
  // A block's rows should stay in cache, yet be many enough to repay loading a large tree.
  const Index nodes_per_tree = std::ssize(forest.nodes) / forest.n_trees();
  const Index in_cache = (1 << 18) / (4 * x.n_cols + bytes_per_row);
  const Index block = std::clamp<Index>(
      std::min(std::max(in_cache, nodes_per_tree), ceil_div(x.n_rows, 4 * run.n_threads)), 64,
      1 << 16);
  parallel_blocks(run, x.n_rows, block, [&](Index begin, Index end) {
    Router router(forest);
    walk_rows(begin, end, [&](Index tree, Indices rows) { return router.route(tree, x, rows); });
  });
}

}  // namespace

Buffer<double> predict_mean(const ForestView& forest, const Query& query,
                            std::span<const double> leaf_values, const RunContext& run) {
  require(leaf_values.size() == forest.leaf_risk.size(), "There must be one value per leaf.");
  Buffer<double> mean(query.x.n_rows);
  walk(
      forest, query, sizeof(double), run,
      [&](Index begin, Index end) { std::fill(mean.begin() + begin, mean.begin() + end, 0.0); },
      [&](Index row, Index, Index, Index leaf) { mean[row] += leaf_values[leaf]; },
      [&](Index row, double n_trees) { mean[row] /= n_trees; });
  return mean;
}

Buffer<double> predict_curves(const ForestView& forest, const Query& query, Curve curve,
                              std::span<const double> event_times, std::span<const double> times,
                              const RunContext& run) {
  check_steps(forest, std::ssize(event_times), run);
  const Index n_times = std::ssize(times);
  // A step first shows at the earliest requested time that is not before it.
  Buffer<Index> first_shown(event_times.size());
  for (Index e = 0, t = 0; e < std::ssize(event_times); ++e) {
    while (t < n_times && times[t] < event_times[e]) ++t;
    first_shown[e] = t;
  }
  const bool is_survival = curve == Curve::survival;
  const auto add_jumps = [&](Index leaf, double* jumps) {
    double surviving = 1;
    for (Index s = forest.leaf_start[leaf]; s < forest.leaf_start[leaf + 1]; ++s) {
      const Index t = first_shown[forest.step_time[s]];
      if (t == n_times) break;
      const double hazard = any_hazard(forest, s);
      jumps[t] += surviving * (is_survival ? hazard : forest.step_hazard[s]);
      if (curve != Curve::cumulative_hazard) surviving *= 1 - hazard;
    }
  };
  // With fewer times than a leaf has steps, each leaf's jumps are added up once for all rows.
  const Index n_leaves = std::ssize(forest.leaf_risk);
  const bool is_tabled = n_leaves * n_times <= std::ssize(forest.step_time);
  Buffer<double> table(is_tabled ? n_leaves * n_times : 0, 0.0);
  parallel_blocks(run, is_tabled ? n_leaves : 0, 4096, [&](Index begin, Index end) {
    for (Index leaf = begin; leaf < end; ++leaf) add_jumps(leaf, table.data() + leaf * n_times);
  });
  Buffer<double> curves(query.x.n_rows * n_times);
  walk(
      forest, query, n_times * sizeof(double), run,
      [&](Index begin, Index end) {
        std::fill(curves.begin() + begin * n_times, curves.begin() + end * n_times, 0.0);
      },
      [&](Index row, Index, Index, Index leaf) {
        double* jumps = curves.data() + row * n_times;
        if (!is_tabled) return add_jumps(leaf, jumps);
        for (Index t = 0; t < n_times; ++t) jumps[t] += table[leaf * n_times + t];
      },
      [&](Index row, double n_trees) {
        double total = 0;
        for (double& value : std::span(curves).subspan(row * n_times, n_times)) {
          total += value;
          value = is_survival ? std::max(1 - total / n_trees, 0.0) : total / n_trees;
        }
      });
  return curves;
}

Buffer<double> leaf_restricted_means(const ForestView& forest, std::span<const double> event_times,
                                     double horizon, const RunContext& run) {
  check_steps(forest, std::ssize(event_times), run);
  Buffer<double> areas(forest.leaf_risk.size());
  parallel_blocks(run, std::ssize(areas), 4096, [&](Index begin, Index end) {
    for (Index leaf = begin; leaf < end; ++leaf) {
      double area = horizon, surviving = 1;
      for (Index s = forest.leaf_start[leaf]; s < forest.leaf_start[leaf + 1]; ++s) {
        const double drop = surviving * any_hazard(forest, s);
        area -= drop * std::max(horizon - event_times[forest.step_time[s]], 0.0);
        surviving -= drop;
      }
      areas[leaf] = area;
    }
  });
  return areas;
}

Buffer<std::int32_t> apply(const ForestView& forest, const MatrixView& x, const RunContext& run) {
  const Index n_trees = std::max<Index>(forest.n_trees(), 0);
  Buffer<std::int32_t> nodes(x.n_rows * n_trees);
  walk(
      forest, {x, nullptr}, n_trees * sizeof(std::int32_t), run, [](Index, Index) {},
      [&](Index row, Index tree, std::int32_t node, Index) { nodes[row * n_trees + tree] = node; },
      [](Index, double) {});
  return nodes;
}

}  // namespace survrelief
