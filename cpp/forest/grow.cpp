#include "forest/grow.hpp"

#include "forest/splitter.hpp"
#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

struct RowStore {
  explicit RowStore(Index capacity) : position(capacity), outcome(capacity), weight(capacity) {}
  NodeRows first(Index n) { return {position.data(), outcome.data(), weight.data(), n}; }

  Buffer<std::int32_t> position;
  Buffer<Outcome> outcome;
  Buffer<float> weight;
};

RowWords words_of(const NodeRows& rows) { return {rows.position, rows.outcome, rows.weight}; }

/// An entry's row counts like its patient's own.
double total_weight(const NodeRows& rows) {
  constexpr Index kSums = 8;
  double sums[kSums] = {};
  Index i = 0;
  for (; i + kSums <= rows.n; i += kSums) {
    for (Index k = 0; k < kSums; ++k) sums[k] += std::abs(rows.weight[i + k]);
  }
  double total = std::accumulate(sums, sums + kSums, 0.0);
  for (; i < rows.n; ++i) total += std::abs(rows.weight[i]);
  return total;
}

/// The largest float32 that is not above the midpoint, so that it sorts values as the midpoint
/// does.
float midpoint(float low, float high) {
  if (low == -kInfinity) return low;
  const double exact = 0.5 * low + 0.5 * high;
  const auto rounded = static_cast<float>(exact);
  return rounded > exact ? std::nextafter(rounded, -kInfinity) : rounded;
}

class TreeGrower {
 public:
  TreeGrower(const TrainingData& data, const ForestOptions& options, const RunContext& run)
      : data_(data), options_(options), run_(run), rows_(data.n_rows()), spare_(data.n_rows()) {}

  Forest grow(const Buffer<float>& weights, const std::vector<FeatureBlock>& blocks, Rng rng) {
    Index n = 0;
    for (std::int32_t position = 0; position < data_.n_rows(); ++position) {
      const float weight = weights[data_.source_row[position]];
      rows_.position[n] = position;
      rows_.outcome[n] = data_.outcome[position];
      rows_.weight[n] = data_.outcome[position].is_entry() ? -weight : weight;
      n += weight > 0;
    }
    const Index copies = data_.rows_per_patient;
    // With entries' rows the weights sum to zero, so there can be no limit on them.
    const LeafLimits limits{
        static_cast<std::int32_t>(std::min(copies * options_.min_samples_leaf, n)),
        static_cast<std::int32_t>(std::min(options_.min_deaths_leaf, n)),
        copies > 1
            ? -kInfinity
            : static_cast<float>(options_.min_weight_fraction_leaf * total_weight(rows_.first(n)))};
    Splitter splitter(data_, blocks, n, limits, options_.n_cuts, rng, run_);

    const bool is_best_first = options_.max_leaf_nodes > 0;
    std::vector<Pending> frontier;
    const auto add_node = [&](const NodeRows& rows, Index depth) {
      Pending pending{rows, std::ssize(tree_.nodes), depth, {}};
      tree_.nodes.emplace_back();
      if (depth != options_.max_depth && rows.n >= copies * options_.min_samples_split) {
        pending.split = splitter.find(rows);
      }
      if (!pending.split.is_found()) return make_leaf(pending);
      frontier.push_back(std::move(pending));
      if (is_best_first) std::push_heap(frontier.begin(), frontier.end());
    };
    tree_.leaf_start.push_back(0);
    add_node(rows_.first(n), 0);
    for (Index n_leaves = 1; !frontier.empty() && n_leaves != options_.max_leaf_nodes; ++n_leaves) {
      if (is_best_first) std::pop_heap(frontier.begin(), frontier.end());
      const Pending parent = std::move(frontier.back());
      frontier.pop_back();
      const Index n_left = make_split(parent);
      add_node(parent.rows.slice(0, n_left), parent.depth + 1);
      add_node(parent.rows.slice(n_left, parent.rows.n), parent.depth + 1);
    }
    for (const Pending& pending : frontier) make_leaf(pending);
    return tree_;  // A copy, which drops the spare capacity.
  }

 private:
  struct Pending {
    NodeRows rows;
    Index node, depth;
    Split split;

    bool operator<(const Pending& other) const {
      return std::pair(split.statistic, other.node) < std::pair(other.split.statistic, node);
    }
  };

  /// Moves the left rows to the front, keeping both sides in time order.
  Partition partition(const NodeRows& rows, const float* values, float threshold,
                      bool missing_left) {
    return kernels().partition_rows({words_of(rows), words_of(spare_.first(0)), values,
                                     static_cast<std::int32_t>(rows.n), threshold, missing_left});
  }

  Index make_split(const Pending& pending) {
    const Split& split = pending.split;
    const NodeRows& rows = pending.rows;
    const float* values = data_.values(split.feature);
    Node& node = tree_.nodes[pending.node];
    node = {split.feature, 0, static_cast<std::int32_t>(tree_.nodes.size()), split.missing_left};
    if (!split.level_set.empty()) {
      node.rule += 2 * static_cast<std::int32_t>(tree_.level_sets.size() + 1);
      tree_.level_sets.insert(tree_.level_sets.end(), split.level_set.begin(),
                              split.level_set.end());
      side_.resize(data_.n_rows());
      for (const std::int32_t position : std::span(rows.position, rows.n)) {
        side_[position] =
            !level_goes_left(split.level_set.data(), values[position], split.missing_left);
      }
      return partition(rows, side_.data(), 0, false).n_left;
    }
    const auto [n_left, left_high, right_low, has_missing] =
        partition(rows, values, split.threshold, split.missing_left);
    // Adding zero removes the sign of -0, which would depend on the order of comparison.
    node.threshold = midpoint(left_high + 0.0f, right_low + 0.0f);
    // A missing value that training never met here follows the heavier child.
    if (!has_missing)
      node.rule = total_weight(rows.slice(0, n_left)) > total_weight(rows.slice(n_left, rows.n));
    return n_left;
  }

  /// Appends the leaf's steps, and returns their number.
  template <bool HasCompeting>
  Index add_steps(const NodeRows& rows, Index first) {
    tree_.step_time.resize(first + rows.n);
    tree_.step_hazard.resize(first + rows.n);
    if (HasCompeting) tree_.step_competing.resize(first + rows.n);
    std::int32_t* time = tree_.step_time.data() + first;
    double* hazard = tree_.step_hazard.data() + first;
    double* other_hazard = HasCompeting ? tree_.step_competing.data() + first : nullptr;
    double at_risk = 0, deaths = 0, others = 0;
    Index n_steps = 0;
    for (Index i = 0; i < rows.n; ++i) {
      const Outcome outcome = rows.outcome[i];
      at_risk += rows.weight[i];
      deaths += rows.weight[i] * static_cast<float>(outcome.has(Cause::event));
      if (HasCompeting)
        others += rows.weight[i] * static_cast<float>(outcome.has(Cause::competing));
      // Rounding in the entries' weights must not lift a hazard above 1.
      const double divisor = std::max(at_risk, deaths + others);
      time[n_steps] = outcome.time_rank() - 1;
      hazard[n_steps] = deaths / divisor;
      if (HasCompeting) other_hazard[n_steps] = others / divisor;
      const bool ends = rows.ends_risk_set(i);
      n_steps += ends & (deaths + others > 0);
      deaths *= static_cast<double>(!ends);
      others *= static_cast<double>(!ends);
    }
    std::reverse(time, time + n_steps);
    std::reverse(hazard, hazard + n_steps);
    if (HasCompeting) {
      std::reverse(other_hazard, other_hazard + n_steps);
      tree_.step_competing.resize(first + n_steps);
    }
    return n_steps;
  }

  void make_leaf(const Pending& pending) {
    const NodeRows& rows = pending.rows;
    const Index first = std::ssize(tree_.step_time);
    const Index n_steps =
        data_.has_competing ? add_steps<true>(rows, first) : add_steps<false>(rows, first);
    const std::int32_t* time = tree_.step_time.data() + first;
    const double* hazard = tree_.step_hazard.data() + first;
    double risk = 0;
    for (Index s = 0; s < n_steps; ++s) {
      risk += hazard[s] * static_cast<double>(data_.n_event_times - time[s]);
    }
    tree_.step_time.resize(first + n_steps);
    tree_.step_hazard.resize(first + n_steps);
    tree_.nodes[pending.node] = {Node::kLeaf, 0, static_cast<std::int32_t>(tree_.leaf_risk.size()),
                                 0};
    tree_.leaf_risk.push_back(risk);
    tree_.leaf_weight.push_back(
        static_cast<float>(total_weight(rows) / static_cast<double>(data_.rows_per_patient)));
    tree_.leaf_start.push_back(first + n_steps);
  }

  const TrainingData& data_;
  const ForestOptions& options_;
  const RunContext& run_;
  RowStore rows_, spare_;
  Buffer<float> side_;  ///< By position: 0 for left and 1 for right, under a nominal split.
  Forest tree_;
};

std::vector<FeatureBlock> usable_blocks(const TrainingData& data, const ForestOptions& options) {
  require(options.block_of_feature.size() == data.columns.size(), "Each column needs a block.");
  std::vector<FeatureBlock> blocks(options.max_features.size());
  for (std::int32_t feature = 0; feature < std::ssize(data.columns); ++feature) {
    const std::int32_t block = options.block_of_feature[feature];
    require(block >= 0 && block < std::ssize(blocks), "Each block needs its own max_features.");
    if (!data.columns[feature].is_constant) blocks[block].features.push_back(feature);
  }
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    blocks[b].n_tried =
        std::clamp<Index>(options.max_features[b], 0, std::ssize(blocks[b].features));
  }
  return blocks;
}

}  // namespace

Forest grow_forest(const TrainingSet& set, const Resampler& resampler, const ForestOptions& options,
                   const RunContext& run) {
  require(options.n_estimators > 0 && options.min_samples_leaf > 0 &&
              options.min_deaths_leaf >= 0 && options.n_cuts >= 0 && options.n_cuts <= 1 << 24 &&
              options.min_weight_fraction_leaf >= 0,
          "A forest option is out of range.");
  std::vector<Forest> trees(options.n_estimators);
  {
    const TrainingData data(set, resampler, options.n_cuts, run);
    const std::vector<FeatureBlock> blocks = usable_blocks(data, options);
    parallel_for(run, options.n_estimators, [&](Index t) {
      trees[t] =
          TreeGrower(data, options, run)
              .grow(resampler.tree_weights(t, run), blocks, Rng(options.seed, Stream::grow, t));
    });
  }
  return concatenate(std::move(trees), run);
}

}  // namespace survrelief
