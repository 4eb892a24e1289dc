#include "relief/weighted_distances.hpp"

#include <cmath>

#include "simd/dispatch.hpp"

namespace survrelief {

Panels::Panels(const MatrixView& x, const RunContext& run)
    : n_rows_(x.n_rows), n_cols_(x.n_cols), values_(size() * n_cols_ * kLanes) {
  const auto cols = index_range(0, n_cols_);
  parallel_blocks(run, n_rows_, kLanes, [&](Index begin, Index end) {
    const std::span panel(values_.data() + begin * n_cols_, n_cols_ * kLanes);
    if (end - begin < kLanes) std::ranges::fill(panel, 0.0f);
    load_tile(x, index_range(begin, end), cols, panel.data(), 1, kLanes);
    require(std::ranges::none_of(panel, [](float v) { return std::abs(v) > 1e30f; }),
            "I-RELIEF takes values of at most 1e30.");
  });
}

WeightedDistances::WeightedDistances(const Panels& x)
    : x_(x), row_sums_(x.size() * kLanes), minima_(tile_start(x.size(), 0)) {}

void WeightedDistances::compute(std::span<const ScaledColumn> columns, const RunContext& run) {
  const Index n_panels = x_.size(), n_words = std::ssize(columns);
  std::ranges::fill(row_sums_, 0.0);
  // One thread can use each chunk of columns while it is in cache. Several need larger shares.
  const Index band = run.n_threads == 1 ? kPanelChunk : 64 * kPanelChunk;
  const Index stride = (band | 1) * kLanes;
  words_.resize(n_panels * stride);
  for (Index start = 0; start == 0 || start < n_words; start += band) {
    const auto for_each_chunk = [&](const auto& visit) {
      for (Index done = 0; done < std::min(band, n_words - start); done += kPanelChunk) {
        run.check_cancelled();
        visit(done,
              static_cast<std::int32_t>(std::min<Index>(kPanelChunk, n_words - start - done)));
      }
    };
    const auto words = [&](Index panel, Index done) {
      return words_.data() + panel * stride + done * kLanes;
    };
    parallel_for(run, n_panels, [&](Index p) {
      for_each_chunk([&](Index done, std::int32_t n) {
        kernels().scale_panel({x_[p], x_[std::min(p + 1, n_panels - 1)],
                               columns.data() + start + done, n, kUnit, words(p, done),
                               row_sums_.data() + p * kLanes});
      });
    });
    parallel_for(run, n_panels, [&](Index task) {
      const Index a = n_panels - 1 - task;  // The longest first.
      if (start == 0)
        std::fill_n(minima_.begin() + tile_start(a, 0), (a + 1) * kLanes * kLanes, 0.0);
      const auto n_rows =
          static_cast<std::int32_t>(std::min<Index>(kLanes, x_.n_rows() - a * kLanes));
      for_each_chunk([&](Index done, std::int32_t n) {
        for (Index b = 0; b <= a; ++b) {
          kernels().sum_minima({words(a, done), words(b, done), n, n_rows, 1.0,
                                minima_.data() + tile_start(a, b), kLanes, words(a, done)});
        }
      });
    });
  }
}

}  // namespace survrelief
