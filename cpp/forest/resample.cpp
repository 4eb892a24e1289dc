#include "forest/resample.hpp"

#include <numeric>

#include "runtime/rng.hpp"

namespace survrelief {

Resampler::Resampler(Index n_rows, std::span<const double> weights, Index n_draws,
                     std::uint64_t seed)
    : n_rows_(n_rows), n_draws_(n_draws), seed_(seed), weights_(weights.begin(), weights.end()) {
  require(n_rows > 0 && n_draws >= 0, "A forest needs at least one row.");
  if (weights.empty()) return;
  require(std::ssize(weights) == n_rows, "There must be one weight per row.");
  require(std::ranges::all_of(weights, [](double w) { return w == 0 || (w >= 1 && w <= 1e12); }),
          "Weights must be 0, or from 1 to 1e12.");
  std::partial_sum(weights.begin(), weights.end(), std::back_inserter(cumulative_));
  require(cumulative_.back() > 0, "At least one weight must be positive.");
}

Buffer<float> Resampler::tree_weights(Index tree, const RunContext& run) const {
  if (n_draws_ == 0) {
    return weights_.empty() ? Buffer<float>(n_rows_, 1.0f)
                            : Buffer<float>(weights_.begin(), weights_.end());
  }
  Buffer<float> counts(n_rows_, 0.0f);
  Rng rng(seed_, Stream::resample, tree);
  for (Index draw = 0; draw < n_draws_; ++draw) {
    if (draw % 65536 == 0) run.check_cancelled();
    if (weights_.empty()) {
      ++counts[rng.below(n_rows_)];
    } else {
      const double point = (1 - rng.uniform()) * cumulative_.back();
      ++counts[std::ranges::lower_bound(cumulative_, point) - cumulative_.begin()];
    }
  }
  return counts;
}

OutOfBag::OutOfBag(const Resampler& resampler, Index n_trees, const RunContext& run)
    : words_per_tree_(ceil_div(resampler.n_rows(), 64)), bits_(n_trees * words_per_tree_) {
  parallel_for(run, n_trees, [&](Index tree) {
    const Buffer<float> weights = resampler.tree_weights(tree, run);
    std::uint64_t* words = bits_.data() + tree * words_per_tree_;
    std::fill_n(words, words_per_tree_, 0);
    for (Index row = 0; row < resampler.n_rows(); ++row) {
      words[row / 64] |= std::uint64_t{weights[row] == 0} << (row % 64);
    }
  });
}

}  // namespace survrelief
