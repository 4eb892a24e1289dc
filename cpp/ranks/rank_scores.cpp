#include "ranks/rank_scores.hpp"

#include <array>
#include <limits>

namespace survrelief {
namespace {

constexpr Index kPlaces = kKnots + 1;
constexpr Index kColumnsPerTask = 32;

/// One column's knots, and the score of a value just below each and equal to each.
struct ColumnScores {
  std::array<float, kPlaces> knots;
  std::array<std::array<float, 2>, kPlaces> at_place;

  void prepare(const float* own_knots, std::span<const float> scores) {
    std::copy_n(own_knots, kKnots, knots.begin());
    knots[kKnots] = std::numeric_limits<float>::quiet_NaN();  // Nothing equals it.
    Index through = kKnots;
    for (Index below = kKnots; below >= 0; --below) {
      if (below < kKnots && knots[below] != knots[below + 1]) through = below + 1;
      at_place[below] = {scores[below * kPlaces + below], scores[below * kPlaces + through]};
    }
  }

  float score(float value) const {
    Index below = 0;
    for (Index step = kPlaces / 2; step > 0; step /= 2) {
      below += step * static_cast<Index>(knots[below + step - 1] < value);
    }
    return value == value ? at_place[below][knots[below] == value] : value;
  }
};

}  // namespace

Buffer<float> rank_scores(const MatrixView& x, std::span<const float> knots,
                          std::span<const float> scores, const RunContext& run) {
  require(std::ssize(knots) == x.n_cols * kKnots && std::ssize(scores) == kPlaces * kPlaces,
          "The knots or their scores do not fit the matrix.");
  Buffer<float> result(x.n_rows * x.n_cols);
  parallel_blocks(run, x.n_cols, kColumnsPerTask, [&](Index begin, Index end) {
    std::array<ColumnScores, kColumnsPerTask> columns;
    for (Index j = begin; j < end; ++j) columns[j - begin].prepare(&knots[j * kKnots], scores);
    x.visit([&](const auto* values) {
      for (Index i = 0; i < x.n_rows; ++i) {
        for (Index j = begin; j < end; ++j) {
          const auto value = static_cast<float>(values[i * x.row_stride + j * x.col_stride]);
          result[i * x.n_cols + j] = columns[j - begin].score(value);
        }
      }
    });
  });
  return result;
}

}  // namespace survrelief
