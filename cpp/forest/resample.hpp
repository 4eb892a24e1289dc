#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace survrelief {

/// Which rows each tree is grown on. It is a function of the seed, so no forest stores it.
///
/// A bootstrap draws rows in proportion to their weights, and the counts then weight the tree:
/// the log-rank variance needs whole numbers.
class Resampler {
 public:
  /// `weights` may be empty. No draws means no bootstrap: every tree sees the weights themselves.
  Resampler(Index n_rows, std::span<const double> weights, Index n_draws, std::uint64_t seed);

  Index n_rows() const { return n_rows_; }
  bool can_draw(Index row) const { return weights_.empty() || weights_[row] > 0; }

  /// Each row's weight in one tree; 0 if it is out of bag.
  Buffer<float> tree_weights(Index tree, const RunContext& run) const;

 private:
  Index n_rows_, n_draws_;
  std::uint64_t seed_;
  std::vector<double> weights_, cumulative_;
};

/// One bit per tree and row.
class OutOfBag {
 public:
  OutOfBag(const Resampler& resampler, Index n_trees, const RunContext& run);

  bool contains(Index tree, Index row) const {
    return (bits_[tree * words_per_tree_ + row / 64] >> (row % 64)) & 1;
  }

 private:
  Index words_per_tree_;
  Buffer<std::uint64_t> bits_;
};

}  // namespace survrelief
