#include "relief/margins.hpp"

#include <bit>
#include <cmath>

#include "simd/dispatch.hpp"

namespace survrelief {
namespace {

float value_at(const Panels& x, Index row, Index col) {
  return x[row / kLanes][col * kLanes + row % kLanes];
}

Index either_pair(Index a, Index b) { return pair_index(std::max(a, b), std::min(a, b)); }

}  // namespace

void DirectMargins::compute(const float* coefficients, const float* fill, float* out,
                            const RunContext& run) const {
  constexpr Index kPairsPerSum = 512;  // Then single-precision sums move to double.
  const auto n = static_cast<std::int32_t>(x_.n_rows());
  parallel_blocks(run, x_.n_cols(), kMarginStrip, [&](Index first, Index last) {
    Buffer<float> strip(Index{n} * kMarginStrip, 0.0f);
    for (Index row = 0; row < n; ++row) {
      for (Index col = first; col < last; ++col) {
        const float value = value_at(x_, row, col);
        strip[row * kMarginStrip + col - first] = std::isnan(value) ? fill[col] : value;
      }
    }
    double sums[kMarginStrip] = {};
    for (std::int32_t begin = 1, end = 1; begin < n; begin = end) {
      run.check_cancelled();
      while (end < n && pair_index(end, 0) - pair_index(begin, 0) < kPairsPerSum) ++end;
      kernels().sum_margins({strip.data(), begin, end, coefficients + pair_index(begin, 0), sums});
    }
    std::copy(sums, sums + (last - first), out + first);
  });
}

TabulatedMargins::TabulatedMargins(const Panels& x, const RunContext& run)
    : n_rows_(x.n_rows()),
      n_cols_(x.n_cols()),
      n_patterns_(patterns_per_row(n_rows_)),
      values_(n_rows_ * n_cols_),
      patterns_(bytes_needed(n_rows_, n_cols_)),
      gaps_of_row_(n_rows_) {
  std::vector<float> column(ceil_div(n_rows_, 4) * 4, std::nanf(""));
  for (Index col = 0; col < n_cols_; ++col) {
    run.check_cancelled();
    Index n_gaps = 0;
    for (Index row = 0; row < n_rows_; ++row) {
      column[row] = value_at(x, row, col);
      n_gaps += std::isnan(column[row]);
      values_[row * n_cols_ + col] = std::isnan(column[row]) ? 0 : column[row];
    }
    if (n_gaps == 0 || n_gaps == n_rows_) continue;
    for (Index row = 0; row < n_rows_; ++row) {
      if (std::isnan(column[row])) gaps_of_row_[row].push_back({col, std::ssize(gap_columns_)});
    }
    gap_columns_.insert(gap_columns_.end(), column.begin(), column.end());
  }
  parallel_for(run, n_rows_, [&](Index row) { find_patterns(row); });
}

void TabulatedMargins::find_patterns(Index row) {
  const float* own = values_.data() + row * n_cols_;
  Buffer<std::int32_t> pattern(n_cols_);
  for (Index k = 0; k < n_patterns_; ++k) {
    std::ranges::fill(pattern, 0);
    for (Index slot = k * kPatternBits; slot < std::min((k + 1) * kPatternBits, n_rows_ - 1);
         ++slot) {
      const float* other = values_.data() + (slot + (slot >= row)) * n_cols_;
      const std::int32_t bit = 4 << (slot % kPatternBits), tie_bit = slot < row ? bit : 0;
      for (Index j = 0; j < n_cols_; ++j)
        pattern[j] |= (own[j] > other[j] ? bit : 0) | (own[j] == other[j] ? tie_bit : 0);
    }
    const Index first = k / kMostPatterns * kMostPatterns;
    const Index width = std::min<Index>(kMostPatterns, n_patterns_ - first);
    std::uint8_t* target = patterns_.data() + pattern_start(row, first) + k - first;
    for (Index j = 0; j < n_cols_; ++j) target[j * width] = static_cast<std::uint8_t>(pattern[j]);
  }
}

void TabulatedMargins::compute(const float* coefficients, const float* fill, float* out,
                               const RunContext& run) const {
  constexpr Index kEntries = 1 << kPatternBits, kColumnsPerTask = 4096;
  const Index n_tasks = ceil_div(n_cols_, kColumnsPerTask);
  parallel_blocks(run, n_cols_, ceil_div(n_cols_, n_tasks), [&](Index begin, Index end) {
    std::fill(out + begin * kBatch, out + end * kBatch, 0.0f);
    Buffer<float> tables(kMostPatterns * kEntries * kBatch);
    const auto n_padded = static_cast<std::int32_t>(ceil_div(n_rows_, 4) * 4);
    Buffer<float> terms(std::max<Index>(n_padded, n_patterns_ * kPatternBits + 1) * kBatch, 0.0f);
    for (Index row = 0; row < n_rows_; ++row) {
      run.check_cancelled();
      for (Index other = 0; other < n_rows_; ++other) {
        float* term = terms.data() + other * kBatch;
        other == row ? std::fill_n(term, kBatch, 0.0f)
                     : std::copy_n(coefficients + either_pair(row, other) * kBatch, kBatch, term);
      }
      // The tables take a missing value as 0. This moves it to each fit's own fill.
      const std::vector<Gap>& gaps = gaps_of_row_[row];
      for (auto gap = std::ranges::lower_bound(gaps, begin, {}, &Gap::col);
           gap != gaps.end() && gap->col < end; ++gap) {
        kernels().move_to_fill({gap_columns_.data() + gap->start, terms.data(),
                                fill + gap->col * kBatch, n_padded, out + gap->col * kBatch});
      }
      for (Index first = 0; first < n_patterns_; first += kMostPatterns) {
        const Index width = std::min<Index>(kMostPatterns, n_patterns_ - first);
        for (Index k = 0; k < width; ++k) {
          float* table = tables.data() + k * kEntries * kBatch;
          std::fill_n(table, kBatch, 0.0f);
          for (Index bit = 0; bit < kPatternBits; ++bit) {
            const Index slot = (first + k) * kPatternBits + bit, half = kBatch << bit;
            float term[kBatch];
            std::copy_n(terms.data() + (slot + (slot >= row)) * kBatch, kBatch, term);
            for (float* entry = table; entry < table + half; entry += kBatch) {
              float sum[kBatch];
              std::copy_n(entry, kBatch, sum);
              for (int f = 0; f < kBatch; ++f) entry[half + f] = sum[f] + term[f];
              for (int f = 0; f < kBatch; ++f) entry[f] = sum[f] - term[f];
            }
          }
        }
        // The signed sums of a column cancel over its rows, so centring changes only the rounding.
        kernels().look_up_margins(
            {tables.data(), patterns_.data() + pattern_start(row, first) + begin * width,
             static_cast<std::int32_t>(width), static_cast<std::int32_t>(end - begin),
             values_.data() + row * n_cols_ + begin, fill + begin * kBatch, out + begin * kBatch});
      }
    }
  });
}

}  // namespace survrelief
