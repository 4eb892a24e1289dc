#include "relief/surf.hpp"

#include <cmath>

#include "relief/packed_rows.hpp"
#include "relief/pair_sums.hpp"

namespace survrelief {
namespace {

constexpr Index kTile = PackedRows::kTile;

/// The distances from rows [first, last) to all rows. `first` starts a tile.
struct Band {
  Band(const PackedRows& packed, Index n_rows, Index begin, Index end, const RunContext& run)
      : n(n_rows), first(begin), last(end), cells((last - first) * n) {
    const Index n_tiles = ceil_div(n, kTile);
    parallel_for(run, ceil_div(last - first, kTile) * n_tiles, [&](Index task) {
      const Index a = first + task / n_tiles * kTile, b = task % n_tiles * kTile;
      if (b >= first && b < a) return;  // Its mirror image is in this band too.
      Buffer<double> tile(kTile * kTile);
      packed.tile_distances(a / kTile, b / kTile, tile.data(), run);
      for (Index i = a; i < std::min(a + kTile, last); ++i) {
        for (Index j = a == b ? i : b; j < std::min(b + kTile, n); ++j) {
          row(i)[j] = i == j ? 0 : tile[(i - a) * kTile + j - b];
          if (holds(j)) row(j)[i] = row(i)[j];
        }
      }
    });
  }
  bool holds(Index i) const { return i >= first && i < last; }
  double* row(Index i) { return cells.data() + (i - first) * n; }
  double total() const { return std::accumulate(cells.begin(), cells.end(), 0.0); }

  Index n, first, last;
  Buffer<double> cells;
};

/// Turns row i's distances into the weights of its pairs. Returns what it adds to every column.
double weigh_pairs(double* cells, Index i, std::span<const double> response, double mean_of_all,
                   const SurfOptions& options) {
  const Index n = std::ssize(response);
  double near = mean_of_all, far = mean_of_all;
  if (options.has_own_radius) {
    const double mean = std::accumulate(cells, cells + n, 0.0) / static_cast<double>(n - 1);
    double squares = 0;
    for (Index j = 0; j < n; ++j) squares += j == i ? 0 : (cells[j] - mean) * (cells[j] - mean);
    const double margin = std::sqrt(squares / static_cast<double>(n - 1)) / 2;
    near = mean - margin;
    far = mean + margin;
  }
  enum Kind { near_hit, near_miss, far_hit, far_miss, neither };
  const auto kind = [&](Index j) {
    const bool is_near = cells[j] < near, is_far = options.uses_far & (cells[j] > far);
    const bool is_miss = !(std::abs(response[i] - response[j]) < options.hit_tolerance);
    return j == i || !(is_near | is_far) ? int{neither} : 2 * is_far + is_miss;
  };
  double counts[5] = {};
  for (Index j = 0; j < n; ++j) ++counts[kind(j)];
  const double weights[5] = {-1 / counts[near_hit], 1 / counts[near_miss], 1 / counts[far_hit],
                             -1 / counts[far_miss], 0};
  for (Index j = 0; j < n; ++j) cells[j] = weights[kind(j)];
  // MultiSURF* scores far rows by sameness, one minus the difference. The ones cancel unless a row
  // has far rows of one kind only.
  return options.has_own_radius ? (counts[far_miss] > 0) - (counts[far_hit] > 0) : 0;
}

}  // namespace

Buffer<double> surf(const MatrixView& x, std::span<const bool> is_nominal,
                    std::span<const double> response, const SurfOptions& options,
                    const RunContext& run) {
  const Index n = x.n_rows;
  require(n > 1 && std::ssize(response) == n, "There must be two rows, and one response per row.");
  const ColumnCoding coding(x, is_nominal, run);
  const PackedRows packed(coding, index_range(0, n), false, run);
  const Index height = std::max<Index>(options.most_distances / n / kTile, 1) * kTile;
  double total = 0;
  for (Index first = height; first < n && !options.has_own_radius; first += height) {
    total += Band(packed, n, first, std::min(first + height, n), run).total();
  }
  Buffer<double> weights(x.n_cols, 0.0);
  std::vector<double> constants(n);
  for (Index first = 0; first < n; first += height) {
    Band band(packed, n, first, std::min(first + height, n), run);
    if (first == 0) total += band.total();
    const double mean = total / static_cast<double>(n * (n - 1));
    parallel_blocks(run, band.last - first, 16, [&](Index begin, Index end) {
      for (Index i = first + begin; i < first + end; ++i) {
        constants[i] = weigh_pairs(band.row(i), i, response, mean, options);
      }
    });
    PairList pairs;
    for (Index i = first; i < band.last; ++i) {
      run.check_cancelled();
      pairs.begin_group(static_cast<std::int32_t>(i));
      for (Index j = 0; j < n; ++j) {
        if (band.holds(j) && j >= i) continue;
        const double weight = band.row(i)[j] + (band.holds(j) ? band.row(j)[i] : 0);
        if (weight != 0) pairs.add(static_cast<std::int32_t>(j), weight);
      }
    }
    const Buffer<double> sums = sum_differences<float>(coding, pairs, run);
    for (Index j = 0; j < x.n_cols; ++j) weights[j] += sums[j];
  }
  const double constant = std::accumulate(constants.begin(), constants.end(), 0.0);
  for (Index j = 0; j < x.n_cols; ++j) {
    weights[j] = coding[j].is_constant ? 0 : (weights[j] + constant) / static_cast<double>(n);
  }
  return weights;
}

}  // namespace survrelief
