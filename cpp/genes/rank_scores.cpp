#include "genes/rank_scores.hpp"

#include <limits>

#include "simd/dispatch.hpp"

namespace survrelief {

void require_knots(const MatrixView& x, std::span<const float> knots,
                   std::span<const float> scores) {
  require(std::ssize(knots) == x.n_cols * kKnots && std::ssize(scores) == kPlaces * kPlaces,
          "The knots or their scores do not fit the matrix.");
}

RankTable::RankTable(std::span<const float> knots, Index column, std::span<const float> scores) {
  std::copy_n(&knots[column * kKnots], kKnots, knots_);
  knots_[kKnots] = std::numeric_limits<float>::quiet_NaN();  // Nothing equals it.
  Index through = kKnots;
  for (Index below = kKnots; below >= 0; --below) {
    if (below < kKnots && knots_[below] != knots_[below + 1]) through = below + 1;
    scores_[below] = scores[below * kPlaces + below];
    scores_[kPlaces + below] = scores[below * kPlaces + through];
  }
}

void RankTable::score(float* values, Index n) const {
  kernels().score_places(knots_, scores_, values, static_cast<std::int32_t>(n));
}

Buffer<float> rank_scores(const MatrixView& x, Indices rows, std::span<const float> knots,
                          std::span<const float> scores, const RunContext& run) {
  constexpr Index kStrip = 4 * kLanes, kBand = 64;
  require_knots(x, knots, scores);
  require_rows(rows, x.n_rows);
  const Index n = std::ssize(rows);
  Buffer<float> result(n * x.n_cols);
  parallel_blocks(run, x.n_cols, kStrip, [&](Index begin, Index end) {
    const Index width = end - begin;
    Buffer<RankTable> tables;
    tables.reserve(width);
    for (Index column = begin; column < end; ++column) tables.emplace_back(knots, column, scores);
    const auto cols = index_range(begin, end);
    Buffer<float> tile(kStrip * kBand, 0.0f);
    for (Index first = 0; first < n; first += kBand) {
      const Index height = std::min(kBand, n - first);
      load_columns(x, rows.subspan(first, height), cols, tile.data(), kBand);
      const Index n_scored = ceil_div(height, kLanes) * kLanes;
      float* out = &result[first * x.n_cols + begin];
      for (Index j = 0; j < width; ++j) {
        // The band's rows of the result lie too far apart to be fetched unasked.
        for (Index k = 0; k < width && j < height; k += kLanes)
          __builtin_prefetch(out + j * x.n_cols + k, 1);
        tables[j].score(&tile[j * kBand], n_scored);
      }
      transpose(tile.data(), kBand, width, height, out, x.n_cols);
    }
  });
  return result;
}

}  // namespace survrelief
