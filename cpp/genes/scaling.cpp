#include "genes/scaling.hpp"

#include <cmath>
#include <limits>

#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

constexpr Index kStrip = 512, kRows = 8;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Calls `visit(place, values)` for places [first, last) among `rows`, in a strip of columns.
template <class Visit>
void for_each_row(const MatrixView& x, Indices rows, Index first, Index last, Indices cols,
                  const Visit& visit) {
  double tile[kRows * kStrip];
  for (; first < last; first += kRows) {
    const Index n = std::min(kRows, last - first);
    load_tile(x, rows.subspan(first, n), cols, tile, kStrip, 1);
    for (Index i = 0; i < n; ++i) visit(first + i, tile + i * kStrip);
  }
}

/// Calls `visit(row, first_column, z_scores, their_number)`, with each row's strips in order.
template <class Visit>
void for_each_scaled(const MatrixView& x, Indices rows, const Scaling& scaling,
                     const RunContext& run, const Visit& visit) {
  require(std::ssize(scaling.means) == x.n_cols && std::ssize(scaling.scales) == x.n_cols,
          "There must be one mean and one scale per column.");
  require_rows(rows, x.n_rows);
  std::vector<double> factors(x.n_cols);
  for (Index j = 0; j < x.n_cols; ++j) factors[j] = 1 / scaling.scales[j];
  const auto cols = index_range(0, x.n_cols);
  const auto largest = static_cast<float>(scaling.largest);
  parallel_blocks(
      run, std::ssize(rows), kRows * (1 + kStrip / (x.n_cols + 1)), [&](Index begin, Index end) {
        for (Index first = 0; first < x.n_cols; first += kStrip) {
          const Index width = std::min(kStrip, x.n_cols - first);
          const double *mean = scaling.means.data() + first, *factor = factors.data() + first;
          for_each_row(x, rows, begin, end, Indices(cols).subspan(first, width),
                       [&](Index i, double* row) {
                         float z[kStrip];
                         kernels().standardize(row, mean, factor, width, largest, z);
                         visit(i, first, z, width);
                       });
        }
      });
}

}  // namespace

ColumnMoments column_moments(const MatrixView& x, Indices rows, const RunContext& run) {
  require_rows(rows, x.n_rows);
  ColumnMoments result{Buffer<double>(x.n_cols), Buffer<double>(x.n_cols)};
  // Rows of floats are read where they lie, in runs that are long enough to be prefetched.
  const bool is_in_place = x.element == Element::float32 && x.col_stride == 1;
  const Index longest = is_in_place ? 8 * kStrip : kStrip;
  const Index strip = std::clamp(ceil_div(x.n_cols, run.n_threads), kStrip, longest);
  parallel_blocks(run, x.n_cols, strip, [&](Index begin, Index end) {
    const auto cols = index_range(begin, end);
    const Index width = end - begin;
    // Sums are taken about each column's first known value, so a large mean loses no precision.
    std::vector<double> origin(width, std::nan("")), count(width), sum(width), squares(width);
    const Moments moments{origin.data(), count.data(), sum.data(), squares.data()};
    Buffer<double> tile(kMomentRows * width);
    for (Index first = 0; first < std::ssize(rows); first += kMomentRows) {
      if (first % 4096 == 0) run.check_cancelled();
      const Indices some =
          rows.subspan(first, std::min<Index>(kMomentRows, std::ssize(rows) - first));
      if (is_in_place && some.size() == kMomentRows) {
        const float* starts[kMomentRows];
        for (Index i = 0; i < kMomentRows; ++i) {
          starts[i] = static_cast<const float*>(x.data) + some[i] * x.row_stride + begin;
        }
        kernels().add_floats_to_moments(starts, width, moments);
        continue;
      }
      load_tile(x, some, cols, tile.data(), width, 1);
      std::fill(tile.begin() + std::ssize(some) * width, tile.end(), std::nan(""));
      const double* starts[kMomentRows];
      for (Index i = 0; i < kMomentRows; ++i) starts[i] = &tile[i * width];
      kernels().add_doubles_to_moments(starts, width, moments);
    }
    for (Index j = 0; j < width; ++j) {
      const double shift = count[j] > 0 ? sum[j] / count[j] : 0;
      const double variance = (squares[j] - shift * sum[j]) / static_cast<double>(rows.size());
      result.means[begin + j] = count[j] > 0 ? origin[j] + shift : 0;
      result.scales[begin + j] = variance > 0 ? std::sqrt(variance) : kInfinity;
    }
  });
  return result;
}

Buffer<float> z_scores(const MatrixView& x, Indices rows, const Scaling& scaling,
                       const RunContext& run) {
  Buffer<float> result(std::ssize(rows) * x.n_cols);
  for_each_scaled(x, rows, scaling, run, [&](Index row, Index first, const float* z, Index width) {
    std::copy_n(z, width, result.data() + row * x.n_cols + first);
  });
  return result;
}

Buffer<double> weighted_z_sums(const MatrixView& x, const Scaling& scaling,
                               std::span<const double> weights, const RunContext& run) {
  require(std::ssize(weights) == x.n_cols, "There must be one weight per column.");
  Buffer<double> result(x.n_rows, 0.0);
  for_each_scaled(x, index_range(0, x.n_rows), scaling, run,
                  [&](Index row, Index first, const float* z, Index width) {
                    constexpr Index kSums = 8;
                    double sums[kSums] = {};
                    const double* weight = weights.data() + first;
                    Index j = 0;
                    for (; j + kSums <= width; j += kSums) {
                      for (Index k = 0; k < kSums; ++k) sums[k] += z[j + k] * weight[j + k];
                    }
                    for (; j < width; ++j) sums[0] += z[j] * weight[j];
                    result[row] += std::accumulate(sums, sums + kSums, 0.0);
                  });
  return result;
}

Buffer<float> columns_of(const MatrixView& x, Indices rows, const RunContext& run) {
  require_rows(rows, x.n_rows);
  const Index n = std::ssize(rows);
  Buffer<float> result(n * x.n_cols);
  parallel_blocks(run, x.n_cols, 64, [&](Index begin, Index end) {
    load_columns(x, rows, index_range(begin, end), result.data() + begin * n, n);
  });
  return result;
}

}  // namespace survrelief
