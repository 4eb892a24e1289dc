#include "relief/relieff.hpp"

#include <cmath>

#include "relief/nearest.hpp"
#include "relief/pair_sums.hpp"

namespace survrelief {

Buffer<double> relieff(const MatrixView& x, std::span<const bool> is_nominal, Indices labels,
                       Indices targets, Index n_neighbors, const RunContext& run) {
  const ColumnCoding coding(x, is_nominal, run);
  const Nearest search(coding, labels, targets, n_neighbors, run);
  const std::vector<Index>& sizes = search.class_sizes;
  PairList pairs;
  for (Index t = 0; t < std::ssize(targets); ++t) {
    run.check_cancelled();
    const Index own = labels[targets[t]];
    pairs.begin_group(targets[t]);
    for (Index label = 0; label < std::ssize(sizes); ++label) {
      const auto found = search.of(t, label);
      const double share = label == own ? -1.0
                                        : static_cast<double>(sizes[label]) /
                                              static_cast<double>(x.n_rows - sizes[own]);
      for (const std::int32_t neighbor : found) {
        pairs.add(neighbor, share / static_cast<double>(found.size()));
      }
    }
  }
  Buffer<double> weights = sum_differences<double>(coding, pairs, run);
  for (double& weight : weights) {
    weight = std::clamp(weight / static_cast<double>(targets.size()), -1.0, 1.0);
  }
  return weights;
}

Buffer<double> regression_relieff(const MatrixView& x, std::span<const bool> is_nominal,
                                  std::span<const double> response, Indices targets,
                                  Index n_neighbors, const RunContext& run) {
  require(x.n_rows > 0 && std::ssize(response) == x.n_rows, "There must be one response per row.");
  const ColumnCoding coding(x, is_nominal, run);
  const std::vector<std::int32_t> one_class(x.n_rows, 0);
  const Nearest search(coding, one_class, targets, n_neighbors, run);
  const auto [low, high] = std::ranges::minmax(response);
  PairList pairs;
  for (Index t = 0; t < std::ssize(targets); ++t) {
    run.check_cancelled();
    pairs.begin_group(targets[t]);
    for (const std::int32_t neighbor : search.of(t, 0)) {
      pairs.add(neighbor, std::abs(response[targets[t]] - response[neighbor]) / (high - low));
    }
  }
  const double differing = std::accumulate(pairs.weight.begin(), pairs.weight.end(), 0.0);
  const double agreeing = static_cast<double>(pairs.weight.size()) - differing;
  if (!(differing > 0 && agreeing > 0)) return Buffer<double>(x.n_cols, 0.0);
  for (double& weight : pairs.weight) weight = weight / differing - (1 - weight) / agreeing;
  return sum_differences<double>(coding, pairs, run);
}

}  // namespace survrelief
