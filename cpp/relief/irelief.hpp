#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

struct IReliefOptions {
  double sigma;  ///< The width of the kernel exp(-distance / sigma).
  double tol;    ///< Iteration stops when the weights move less than this, in Euclidean length.
  Index max_iter;
  bool outlier_term;  ///< Weights each row's margin by the probability that it is no outlier.
};

struct IReliefData {
  MatrixView x;
  /// A nominal feature comes as one indicator column per level, and those share a weight.
  Indices feature_of_column;
  std::span<const bool> is_indicator;
  Indices labels;
  /// Fits x rows. Each fit learns its scaling to [0, 1], the means that fill missing values, and
  /// its weights from its own rows alone.
  std::span<const bool> is_training;
};

struct IReliefFits {
  Buffer<double> weights;  ///< Fits x features; of unit length, or all 0 if no margin is positive.
  Buffer<std::int32_t> n_iter;
  Buffer<std::uint8_t> converged;
};

/// Sun's I-RELIEF, from equal weights. A row's misses are the rows of all other classes.
IReliefFits irelief(const IReliefData& data, const IReliefOptions& options, const RunContext& run);

}  // namespace survrelief
