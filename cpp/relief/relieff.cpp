#include "relief/relieff.hpp"

#include <cmath>

#include "relief/neighbors.hpp"
#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

/// Weighted pairs of rows, grouped by their first row.
struct PairList {
  void begin_group(std::int32_t row) {
    first.push_back(row);
    start.push_back(start.back());
  }
  void add(std::int32_t row, double pair_weight) {
    second.push_back(row);
    weight.push_back(pair_weight);
    ++start.back();
  }

  std::vector<std::int32_t> first, second;
  std::vector<std::int64_t> start{0};
  std::vector<double> weight;
};

/// For each column, the weighted sum of its differences over the pairs.
Buffer<double> sum_differences(const ColumnCoding& coding, const PairList& pairs,
                               const RunContext& run) {
  constexpr Index kGroupsPerCall = 256, kRowsPerLoad = 32;
  const Index n = coding.n_rows(), n_groups = std::ssize(pairs.first);
  std::vector<double> row_weight(n, 0.0);
  for (Index g = 0; g < n_groups; ++g) {
    run.check_cancelled();
    for (Index k = pairs.start[g]; k < pairs.start[g + 1]; ++k) {
      row_weight[pairs.first[g]] += pairs.weight[k];
      row_weight[pairs.second[k]] += pairs.weight[k];
    }
  }
  const auto rows = index_range(0, n);
  Buffer<double> sums(ceil_div(coding.n_cols(), kLanes) * kLanes, 0.0);
  parallel_blocks(run, coding.n_cols(), kLanes, [&](Index begin, Index end) {
    const auto cols = index_range(begin, end);
    Buffer<double> strip(n * kLanes);
    if (end - begin < kLanes) std::fill(strip.begin(), strip.end(), 0.0);
    for (Index i = 0; i < n; i += kRowsPerLoad * kLanes) {
      const Index n_rows = std::min(kRowsPerLoad * kLanes, n - i);
      coding.load(Indices(rows).subspan(i, n_rows), cols, strip.data() + i * kLanes, kLanes);
    }
    double if_missing[kLanes] = {};
    bool keeps_missing = false;
    for (Index j = 0; j < end - begin; ++j) {
      const auto& column = coding[begin + j];
      if (!column.has_missing) continue;
      if (column.is_nominal || column.is_constant) {
        keeps_missing = true;
        if_missing[j] = column.is_constant ? 0 : 1 - 1.0 / column.n_levels;
        continue;
      }
      for (Index i = 0; i < n; ++i) {
        double& value = strip[i * kLanes + j];
        if (value == value) continue;
        value = 0.5;
        sums[begin + j] += 0.5 * row_weight[i];
      }
    }
    for (Index g = 0; g < n_groups; g += kGroupsPerCall) {
      run.check_cancelled();
      const WeightedPairs some{pairs.first.data() + g, pairs.start.data() + g, pairs.second.data(),
                               pairs.weight.data(), std::min(kGroupsPerCall, n_groups - g)};
      kernels().sum_pair_differences(strip.data(), some, keeps_missing ? if_missing : nullptr,
                                     sums.data() + begin);
    }
  });
  sums.resize(coding.n_cols());
  return sums;
}

}  // namespace

Buffer<double> relieff(const MatrixView& x, std::span<const bool> is_nominal, Indices labels,
                       Indices targets, Index n_neighbors, const RunContext& run) {
  const ColumnCoding coding(x, is_nominal, run);
  const NeighborSearch search(coding, labels, targets, n_neighbors, run);
  const std::vector<Index>& sizes = search.class_sizes();
  PairList pairs;
  for (Index t = 0; t < std::ssize(targets); ++t) {
    run.check_cancelled();
    const Index own = labels[targets[t]];
    pairs.begin_group(targets[t]);
    for (Index label = 0; label < std::ssize(sizes); ++label) {
      const auto found = search.nearest(t, label);
      const double share = label == own ? -1.0
                                        : static_cast<double>(sizes[label]) /
                                              static_cast<double>(x.n_rows - sizes[own]);
      for (const Neighbor& neighbor : found) {
        pairs.add(neighbor.row, share / static_cast<double>(found.size()));
      }
    }
  }
  Buffer<double> weights = sum_differences(coding, pairs, run);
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
  const NeighborSearch search(coding, one_class, targets, n_neighbors, run);
  const auto [low, high] = std::ranges::minmax(response);
  PairList pairs;
  for (Index t = 0; t < std::ssize(targets); ++t) {
    run.check_cancelled();
    pairs.begin_group(targets[t]);
    for (const Neighbor& neighbor : search.nearest(t, 0)) {
      pairs.add(neighbor.row,
                std::abs(response[targets[t]] - response[neighbor.row]) / (high - low));
    }
  }
  const double differing = std::accumulate(pairs.weight.begin(), pairs.weight.end(), 0.0);
  const double agreeing = static_cast<double>(pairs.weight.size()) - differing;
  if (!(differing > 0 && agreeing > 0)) return Buffer<double>(x.n_cols, 0.0);
  for (double& weight : pairs.weight) weight = weight / differing - (1 - weight) / agreeing;
  return sum_differences(coding, pairs, run);
}

}  // namespace survrelief
