#include "forest/importance.hpp"

#include <cmath>
#include <memory>

#include "concordance/concordance.hpp"
#include "forest/router.hpp"
#include "runtime/rng.hpp"

namespace survrelief {
namespace {

/// A tree's out-of-bag rows, the leaves they reach, and the columns it splits on.
struct TreeRecord {
  Buffer<std::int32_t> rows, leaves;
  std::vector<std::int32_t> features;
};

TreeRecord record_tree(const ForestView& forest, Index tree, const MatrixView& x,
                       const Resampler& resampler, const RunContext& run) {
  TreeRecord record;
  const Buffer<float> weights = resampler.tree_weights(tree, run);
  record.rows.reserve(std::ranges::count(weights, 0.0f));
  for (std::int32_t row = 0; row < x.n_rows; ++row) {
    if (weights[row] == 0) record.rows.push_back(row);
  }
  Router router(forest);
  const std::int32_t* node = router.route(tree, x, record.rows);
  record.leaves.resize(record.rows.size());
  for (std::size_t k = 0; k < record.rows.size(); ++k) {
    record.leaves[k] = static_cast<std::int32_t>(router.leaf_number(tree, node[k]));
  }
  std::vector<bool> is_used(x.n_cols, false);
  for (Index i = forest.tree_start[tree]; i < forest.tree_start[tree + 1]; ++i) {
    const Node& split = forest.nodes[i];
    if (split.is_leaf() || is_used[split.feature]) continue;
    is_used[split.feature] = true;
    record.features.push_back(split.feature);
  }
  return record;
}

/// Scores summed out-of-bag risks, leaving out the rows that were in every bag.
class Scorer {
 public:
  Scorer(const TrainingOutcomes& outcomes, const std::vector<std::int32_t>& n_trees)
      : n_trees_(n_trees), event_(new bool[n_trees.size()]) {
    for (std::size_t row = 0; row < n_trees.size(); ++row) {
      if (n_trees[row] == 0) continue;
      event_[time_.size()] = outcomes.event[row];
      time_.push_back(outcomes.time[row]);
    }
  }

  Influence score(const std::vector<double>& summed_risk, const RunContext& run) const {
    std::vector<double> risk;
    for (std::size_t row = 0; row < n_trees_.size(); ++row) {
      if (n_trees_[row] > 0) risk.push_back(summed_risk[row] / n_trees_[row]);
    }
    return concordance_influence({time_, {event_.get(), time_.size()}, risk, {}}, run);
  }

 private:
  const std::vector<std::int32_t>& n_trees_;
  std::vector<double> time_;
  std::unique_ptr<bool[]> event_;
};

}  // namespace

Importances permutation_importance(const ForestView& forest, const MatrixView& x,
                                   const TrainingOutcomes& outcomes, const Resampler& resampler,
                                   const std::vector<std::vector<std::int32_t>>& groups,
                                   std::uint64_t seed, const RunContext& run) {
  check_nodes(forest, x.n_cols, run);
  require(resampler.n_rows() == x.n_rows && std::ssize(outcomes.time) == x.n_rows &&
              std::ssize(outcomes.event) == x.n_rows,
          "Importance needs the training rows and their outcomes.");
  std::vector<TreeRecord> records(forest.n_trees());
  parallel_for(run, forest.n_trees(),
               [&](Index tree) { records[tree] = record_tree(forest, tree, x, resampler, run); });

  std::vector<double> summed_risk(x.n_rows, 0.0);
  std::vector<std::int32_t> n_trees(x.n_rows, 0);
  parallel_blocks(run, x.n_rows, 4096, [&](Index begin, Index end) {
    for (const TreeRecord& record : records) {
      Index k = std::ranges::lower_bound(record.rows, begin) - record.rows.begin();
      for (; k < std::ssize(record.rows) && record.rows[k] < end; ++k) {
        summed_risk[record.rows[k]] += forest.leaf_risk[record.leaves[k]];
        ++n_trees[record.rows[k]];
      }
    }
  });
  std::vector<std::vector<std::int32_t>> trees_using(x.n_cols);
  for (std::int32_t tree = 0; tree < forest.n_trees(); ++tree) {
    for (const std::int32_t feature : records[tree].features) trees_using[feature].push_back(tree);
  }
  const Scorer scorer(outcomes, n_trees);
  const Influence intact = scorer.score(summed_risk, run);

  Importances result{Buffer<double>(groups.size(), 0.0), Buffer<double>(groups.size(), 0.0)};
  parallel_for(run, std::ssize(groups), [&](Index g) {
    std::vector<bool> is_affected(forest.n_trees(), false);
    for (const std::int32_t feature : groups[g]) {
      require(feature >= 0 && feature < x.n_cols, "A group names a column that x does not have.");
      for (const std::int32_t tree : trees_using[feature]) is_affected[tree] = true;
    }
    if (std::ranges::count(is_affected, true) == 0) return;
    std::vector<std::uint8_t> is_shuffled(x.n_cols, 0);
    for (const std::int32_t feature : groups[g]) is_shuffled[feature] = 1;

    std::vector<double> risk = summed_risk;
    Router router(forest);
    Buffer<std::int32_t> sources;  // For each patient, their own row and then their donor's.
    for (Index tree = 0; tree < forest.n_trees(); ++tree) {
      if (!is_affected[tree]) continue;
      run.check_cancelled();
      const TreeRecord& record = records[tree];
      const Index n = std::ssize(record.rows);
      Rng rng(seed, Stream::permute, g * forest.n_trees() + tree);
      sources.resize(2 * n);
      for (Index k = 0; k < n; ++k) {
        sources[2 * k] = sources[2 * k + 1] = record.rows[k];
        std::swap(sources[2 * k + 1], sources[2 * rng.below(k + 1) + 1]);
      }
      x.visit([&](const auto* data) {
        const std::int32_t* node = router.route(tree, n, [&](Index k, Index feature) {
          const Index row = sources[2 * k + is_shuffled[feature]];
          return static_cast<float>(data[row * x.row_stride + feature * x.col_stride]);
        });
        for (Index k = 0; k < n; ++k) {
          risk[record.rows[k]] += forest.leaf_risk[router.leaf_number(tree, node[k])] -
                                  forest.leaf_risk[record.leaves[k]];
        }
      });
    }
    const Influence shuffled = scorer.score(risk, run.serial());
    double variance = 0;
    for (std::size_t i = 0; i < intact.of_patient.size(); ++i) {
      const double difference = intact.of_patient[i] - shuffled.of_patient[i];
      variance += difference * difference;
    }
    result.mean[g] = intact.estimate - shuffled.estimate;
    result.se[g] = std::sqrt(variance);
  });
  return result;
}

}  // namespace survrelief
