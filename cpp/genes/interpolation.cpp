#include "genes/interpolation.hpp"

namespace survrelief {
namespace {

float interpolate(float value, const float* from, const float* to, Index n_points) {
  if (value != value) return value;
  // Counting has no branch to mispredict, which beats a binary search among so few points.
  std::int32_t n_reached = 0;
  for (Index k = 0; k < n_points; ++k) n_reached += from[k] <= value;
  if (n_reached == 0) return to[0];
  if (n_reached == n_points) return to[n_points - 1];
  const Index left = n_reached - 1, right = n_reached;
  return to[left] + (to[right] - to[left]) * ((value - from[left]) / (from[right] - from[left]));
}

}  // namespace

Buffer<float> interpolate_columns(const MatrixView& x, std::span<const float> from,
                                  std::span<const float> to, const RunContext& run) {
  constexpr Index kStrip = 64, kBand = 64;
  const Index n_points = x.n_cols ? std::ssize(from) / x.n_cols : 1;
  require(n_points > 0 && std::ssize(from) == n_points * x.n_cols && from.size() == to.size(),
          "The points do not fit the matrix.");
  const auto rows = index_range(0, x.n_rows);
  Buffer<float> result(x.n_rows * x.n_cols);
  parallel_blocks(run, x.n_cols, kStrip, [&](Index begin, Index end) {
    const auto cols = index_range(begin, end);
    for (Index first = 0; first < x.n_rows; first += kBand) {
      const Index height = std::min(kBand, x.n_rows - first);
      float* band = &result[first * x.n_cols];
      load_tile(x, Indices(rows).subspan(first, height), cols, band + begin, x.n_cols, 1);
      for (Index i = 0; i < height; ++i) {
        for (Index j = begin; j < end; ++j) {
          float& cell = band[i * x.n_cols + j];
          cell = interpolate(cell, &from[j * n_points], &to[j * n_points], n_points);
        }
      }
    }
  });
  return result;
}

}  // namespace survrelief
