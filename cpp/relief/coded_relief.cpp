#include "relief/coded_relief.hpp"

#include <cmath>

#include "simd/kernels.hpp"

namespace survrelief {
namespace {

constexpr Index kTargetsPerTask = 64;

/// Gaps are clipped so many standard deviations from their mean, so that a few outliers do not
/// coarsen the rest.
constexpr double kClippedAt = 3;

void require_subset(const CodedRows& coded, Indices rows, std::size_t n_outcomes) {
  require_rows(rows, coded.n_rows());
  require(std::ranges::adjacent_find(rows, std::greater_equal{}) == rows.end(),
          "The rows must be in increasing order.");
  require(rows.size() == n_outcomes, "There must be one outcome per row.");
}

/// The gaps less their mean, in whole levels that sum to zero. Empty if all gaps are equal.
std::vector<std::int16_t> centred_levels(std::span<const double> gaps) {
  const Index n = std::ssize(gaps);
  const double mean = std::accumulate(gaps.begin(), gaps.end(), 0.0) / static_cast<double>(n);
  double squares = 0;
  for (const double gap : gaps) squares += (gap - mean) * (gap - mean);
  const double unit = kClippedAt * std::sqrt(squares / static_cast<double>(n)) / kLargestPairWeight;
  if (!(unit > 0 && std::isfinite(unit))) return {};

  // The highest level is left free for the correction below.
  constexpr double kLowest = -kLargestPairWeight, kHighest = kLargestPairWeight - 1;
  std::vector<std::int16_t> levels(n);
  Index total = 0;
  for (Index pair = 0; pair < n; ++pair) {
    const double level = std::clamp((gaps[pair] - mean) / unit, kLowest, kHighest);
    levels[pair] = static_cast<std::int16_t>(std::rint(level));
    total += levels[pair];
  }
  // Clipping and rounding leave a total, which would rank the columns by their spread. It is taken
  // out one level at a time, from evenly spaced pairs.
  const Index n_corrected = std::min(std::abs(total), n);
  for (Index c = 0; c < n_corrected; ++c) {
    std::int16_t& level = levels[c * (n - 1) / std::max<Index>(n_corrected - 1, 1)];
    level = static_cast<std::int16_t>(std::max(level + (total < 0 ? 1 : -1), -kLargestPairWeight));
  }
  return levels;
}

}  // namespace

Buffer<double> coded_relieff(const CodedRows& coded, Indices rows, Indices labels,
                             Index n_neighbors, const RunContext& run) {
  require_subset(coded, rows, labels.size());
  const Index n = std::ssize(rows);
  std::vector<std::int32_t> members[2];
  for (Index i = 0; i < n; ++i) {
    require(labels[i] == 0 || labels[i] == 1, "labels must be 0 or 1.");
    members[labels[i]].push_back(rows[i]);
  }
  const Index k =
      std::min<Index>({n_neighbors, std::ssize(members[0]) - 1, std::ssize(members[1]) - 1});
  if (k < 1) return Buffer<double>(coded.n_cols(), 0.0);

  Buffer<std::int32_t> neighbors(n * 2 * k);
  std::vector<std::int16_t> signs(n * 2 * k, 1);
  parallel_blocks(run, n, kTargetsPerTask, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index hits = i * 2 * k, misses = hits + k;
      coded.find_nearest(rows[i], members[labels[i]], std::span(neighbors).subspan(hits, k));
      coded.find_nearest(rows[i], members[1 - labels[i]], std::span(neighbors).subspan(misses, k));
      std::fill_n(signs.begin() + hits, k, -1);
    }
  });
  return coded.sum_differences(rows, neighbors, signs, run);
}

Buffer<double> coded_regression_relieff(const CodedRows& coded, Indices rows,
                                        std::span<const double> response, Index n_neighbors,
                                        const RunContext& run) {
  require_subset(coded, rows, response.size());
  const Index n = std::ssize(rows), k = std::min(n_neighbors, n - 1);
  if (k < 1) return Buffer<double>(coded.n_cols(), 0.0);
  std::vector<double> response_of_row(coded.n_rows());
  for (Index i = 0; i < n; ++i) response_of_row[rows[i]] = response[i];

  Buffer<std::int32_t> neighbors(n * k);
  Buffer<double> gaps(n * k);
  parallel_blocks(run, n, kTargetsPerTask, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      coded.find_nearest(rows[i], rows, std::span(neighbors).subspan(i * k, k));
      for (Index pair = i * k; pair < (i + 1) * k; ++pair) {
        gaps[pair] = std::abs(response[i] - response_of_row[neighbors[pair]]);
      }
    }
  });
  const std::vector<std::int16_t> levels = centred_levels(gaps);
  if (levels.empty()) return Buffer<double>(coded.n_cols(), 0.0);
  return coded.sum_differences(rows, neighbors, levels, run);
}

}  // namespace survrelief
