#include "genes/rank_scores.hpp"

#include <limits>

#include "simd/dispatch.hpp"

namespace survrelief {

Buffer<float> rank_scores(const MatrixView& x, Indices rows, std::span<const float> knots,
                          std::span<const float> scores, const RunContext& run) {
  constexpr Index kPlaces = kKnots + 1, kStrip = 4 * kLanes, kBand = 64;
  require(std::ssize(knots) == x.n_cols * kKnots && std::ssize(scores) == kPlaces * kPlaces,
          "The knots or their scores do not fit the matrix.");
  require_rows(rows, x.n_rows);
  const Index n = std::ssize(rows);
  Buffer<float> result(n * x.n_cols);
  parallel_blocks(run, x.n_cols, kStrip, [&](Index begin, Index end) {
    const Index width = end - begin;
    // By column and place: the knot there, and the score of a value just below it or equal to it.
    Buffer<float> own_knots(kStrip * kPlaces), at_place(kStrip * kPlaces * 2);
    for (Index j = 0; j < width; ++j) {
      float* own = own_knots.data() + j * kPlaces;
      std::copy_n(&knots[(begin + j) * kKnots], kKnots, own);
      own[kKnots] = std::numeric_limits<float>::quiet_NaN();  // Nothing equals it.
      Index through = kKnots;
      for (Index below = kKnots; below >= 0; --below) {
        if (below < kKnots && own[below] != own[below + 1]) through = below + 1;
        at_place[2 * j * kPlaces + below] = scores[below * kPlaces + below];
        at_place[(2 * j + 1) * kPlaces + below] = scores[below * kPlaces + through];
      }
    }
    const auto cols = index_range(begin, end);
    Buffer<float> tile(kStrip * kBand, 0.0f);
    for (Index first = 0; first < n; first += kBand) {
      const Index height = std::min(kBand, n - first);
      load_columns(x, rows.subspan(first, height), cols, tile.data(), kBand);
      for (Index j = 0; j < width; ++j) {
        kernels().score_places(&own_knots[j * kPlaces], &at_place[2 * j * kPlaces],
                               &tile[j * kBand], kBand);
      }
      transpose(tile.data(), kBand, width, height, &result[first * x.n_cols + begin], x.n_cols);
    }
  });
  return result;
}

}  // namespace survrelief
