#include "genes/column_sums.hpp"

#include "simd/dispatch.hpp"

namespace survrelief {

Buffer<float> column_sums(const MatrixView& x, Indices rows, std::span<const float> weights,
                          const RunContext& run) {
  require_rows(rows, x.n_rows);
  require(!rows.empty() && !weights.empty() && weights.size() % rows.size() == 0,
          "Each sum needs one weight per row.");
  const Index n_rows = std::ssize(rows), n_sums = std::ssize(weights) / n_rows;
  // By tile of rows, then by sum. Zeros fill the last tile.
  std::vector<float> tiled(ceil_div(n_rows, kSumRows) * n_sums * kSumRows);
  for (Index k = 0; k < n_sums; ++k) {
    for (Index i = 0; i < n_rows; ++i) {
      tiled[(i / kSumRows * n_sums + k) * kSumRows + i % kSumRows] = weights[k * n_rows + i];
    }
  }
  Buffer<float> result(n_sums * x.n_cols);
  parallel_blocks(run, x.n_cols, kSumStrip, [&](Index begin, Index end) {
    const auto cols = index_range(begin, end);
    Buffer<float> tile(kSumRows * kSumStrip, 0.0f), sums(n_sums * kSumStrip, 0.0f);
    for (Index first = 0; first < n_rows; first += kSumRows) {
      const Indices own = rows.subspan(first, std::min<Index>(kSumRows, n_rows - first));
      load_tile(x, own, cols, tile.data(), kSumStrip, 1);
      kernels().add_weighted_rows(tile.data(), &tiled[first * n_sums], n_sums, sums.data());
    }
    for (Index k = 0; k < n_sums; ++k) {
      std::copy_n(&sums[k * kSumStrip], end - begin, &result[k * x.n_cols + begin]);
    }
  });
  return result;
}

}  // namespace survrelief
