#include "runtime/matrix.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

namespace survrelief {

template <class T>
void load_tile(const MatrixView& x, Indices rows, Indices cols, T* out, Index out_row_stride,
               Index out_col_stride) {
  const Index n_rows = std::ssize(rows), n_cols = std::ssize(cols);
  if (n_rows == 0 || n_cols == 0) return;
  const bool is_run = x.col_stride == 1 && cols.back() - cols.front() == n_cols - 1;
  x.visit([&](const auto* data) {
    if (!x.is_row_major()) {
      for (Index j = 0; j < n_cols; ++j) {
        const auto* column = data + cols[j] * x.col_stride;
        for (Index i = 0; i < n_rows; ++i) {
          out[i * out_row_stride + j * out_col_stride] =
              static_cast<T>(column[rows[i] * x.row_stride]);
        }
      }
      return;
    }
    // Rows of a wide matrix lie too far apart for the hardware to fetch the next one unasked.
    constexpr Index kPerLine = 64 / sizeof(*data);
    const Index rows_ahead = n_cols <= 2 * kPerLine ? 12 : 4;
    for (Index i = 0; i < n_rows; ++i) {
      const auto* row = data + rows[i] * x.row_stride;
      T* target = out + i * out_row_stride;
      if (!is_run) {
        for (Index j = 0; j < n_cols; ++j) {
          target[j * out_col_stride] = static_cast<T>(row[cols[j] * x.col_stride]);
        }
        continue;
      }
      const auto* ahead = data + rows[std::min(i + rows_ahead, n_rows - 1)] * x.row_stride;
      for (Index j = 0; j < n_cols; j += kPerLine) __builtin_prefetch(ahead + cols[0] + j);
      row += cols[0];
      if (out_col_stride == 1) {
        for (Index j = 0; j < n_cols; ++j) target[j] = static_cast<T>(row[j]);
      } else {
        for (Index j = 0; j < n_cols; ++j) target[j * out_col_stride] = static_cast<T>(row[j]);
      }
    }
  });
}

template void load_tile(const MatrixView&, Indices, Indices, float*, Index, Index);
template void load_tile(const MatrixView&, Indices, Indices, double*, Index, Index);

namespace {

template <class T>
bool run_has_oversized_value(const T* values, Index n, Index stride) {
  constexpr T kLargest = std::numeric_limits<float>::max();
  constexpr Index kWidth = 16;
  T largest[kWidth] = {};
  const auto keep = [](T& kept, T value) {
    kept = std::abs(value) > kept ? std::abs(value) : kept;
  };
  Index i = 0;
  if (stride == 1) {
    for (; i + kWidth <= n; i += kWidth) {
#pragma GCC unroll 1
      for (Index k = 0; k < kWidth; ++k) keep(largest[k], values[i + k]);
    }
  }
  for (; i < n; ++i) keep(largest[0], values[i * stride]);
  return *std::max_element(largest, largest + kWidth) > kLargest;
}

}  // namespace

bool has_oversized_value(const MatrixView& x, const RunContext& run) {
  const bool by_row = x.is_row_major();
  const Index n_runs = by_row ? x.n_rows : x.n_cols, length = by_row ? x.n_cols : x.n_rows;
  const Index outer = by_row ? x.row_stride : x.col_stride;
  const Index inner = by_row ? x.col_stride : x.row_stride;
  std::atomic<bool> found{false};
  x.visit([&]<class T>(const T* data) {
    if constexpr (std::is_floating_point_v<T>) {
      const Index runs_per_task = 1 + (1 << 18) / (length + 1);
      parallel_blocks(run, n_runs, runs_per_task, [&](Index begin, Index end) {
        if (outer == length * inner) {
          if (run_has_oversized_value(data + begin * outer, (end - begin) * length, inner)) {
            found = true;
          }
          return;
        }
        for (Index r = begin; r < end; ++r) {
          if (run_has_oversized_value(data + r * outer, length, inner)) found = true;
        }
      });
    }
  });
  return found;
}

}  // namespace survrelief
