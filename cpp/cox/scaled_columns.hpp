#pragma once

#include <cmath>
#include <limits>

#include "cox/elastic_net.hpp"
#include "simd/dispatch.hpp"

namespace survrelief {

/// A design's scaled columns, in two precisions. All are rounded to bytes, which shows for most
/// that they stay out of a sparse model. Only those asked for are held as floats.
class ScaledColumns {
 public:
  /// A vector in whole numbers of `step`, for products with the bytes.
  struct RoundedVector {
    Buffer<std::int16_t> codes;
    double step, norm, error_norm;
  };
  struct Estimate {
    double value, largest_error;
  };

  ScaledColumns(const ScaledDesign& design, const RunContext& run)
      : design_(design),
        n_(std::ssize(design.order)),
        stride_(ceil_div(n_, kVectorStep) * kVectorStep),
        n_runs_(ceil_div(stride_, kByteRun)),
        bytes_(design.x.n_cols * stride_),
        steps_(design.x.n_cols * n_runs_),
        norms_(design.x.n_cols, 0.0),
        error_norms_(design.x.n_cols, 0.0),
        floats_(design.x.n_cols) {
    parallel_blocks(run, design.x.n_cols, kStrip, [&](Index begin, Index end) {
      for_each_run(index_range(begin, end), run, [&](Index j, Index first, float* z, Index length) {
        norms_[j] += kernels().dot(z, z, length);
        steps_[j * n_runs_ + first / kByteRun] =
            kernels().round_to_bytes(z, length, &bytes_[j * stride_ + first]);
        error_norms_[j] += kernels().dot(z, z, length);
      });
      for (Index j = begin; j < end; ++j) {
        norms_[j] = std::sqrt(norms_[j]);
        error_norms_[j] = std::sqrt(error_norms_[j]);
      }
    });
  }

  /// The length of a column, with the zeros that pad it.
  Index stride() const { return stride_; }
  double norm(Index j) const { return norms_[j]; }
  bool is_loaded(Index j) const { return !floats_[j].empty(); }
  /// Of a column that has been loaded.
  const float* operator[](Index j) const { return floats_[j].data(); }

  /// Makes these columns available as floats.
  void load(const std::vector<Index>& wanted, const RunContext& run) {
    std::vector<std::int32_t> cols;
    for (const Index j : wanted) {
      if (!is_loaded(j)) cols.push_back(static_cast<std::int32_t>(j));
    }
    std::ranges::sort(cols);
    for (const Index j : cols) floats_[j].resize(stride_);
    parallel_blocks(run, std::ssize(cols), kStrip, [&](Index begin, Index end) {
      for_each_run(Indices(cols).subspan(begin, end - begin), run,
                   [&](Index j, Index first, const float* z, Index length) {
                     std::copy_n(z, length, &floats_[j][first]);
                   });
    });
  }

  RoundedVector rounded(const Buffer<float>& values) const {
    float largest = 0;
    for (const float value : values) largest = std::max(largest, std::abs(value));
    const double step = largest / static_cast<double>(kLargestShort);
    const double factor = step > 0 ? 1 / step : 0;
    RoundedVector result{Buffer<std::int16_t>(stride_), step,
                         std::sqrt(kernels().dot(values.data(), values.data(), stride_)),
                         step * std::sqrt(static_cast<double>(n_))};
    for (Index i = 0; i < stride_; ++i) {
      const double code = values[i] * factor;
      result.codes[i] = static_cast<std::int16_t>(code == code ? code : 0);
    }
    return result;
  }

  /// Fetches the run of a column's bytes that starts at row `first`, if there is one.
  void prefetch(Index j, Index first = 0) const {
    constexpr Index kLine = 64;
    for (Index i = first; i < std::min<Index>(first + kByteRun, stride_); i += kLine) {
      __builtin_prefetch(&bytes_[j * stride_ + i]);
    }
  }

  /// Column j's product with a vector, from the bytes. Cauchy and Schwarz bound its error.
  Estimate estimate(Index j, const RoundedVector& other) const {
    constexpr Index kRunsAhead = 8;
    double total = 0;
    for (Index k = 0, first = 0; k < n_runs_; ++k, first += kByteRun) {
      prefetch(j, first + kRunsAhead * kByteRun);
      total += static_cast<double>(steps_[j * n_runs_ + k]) *
               kernels().dot_bytes(&bytes_[j * stride_ + first], &other.codes[first],
                                   std::min<Index>(kByteRun, stride_ - first));
    }
    return {total * other.step,
            error_norms_[j] * other.norm + (norms_[j] + error_norms_[j]) * other.error_norm};
  }

 private:
  /// A strip of columns is read in tiles of this many rows, which stay in the nearest caches. An
  /// odd number of cache lines in a tile's row spreads the rows over the sets.
  static constexpr Index kStrip = 13 * kLanes, kTileRows = 32;
  static_assert(kVectorStep % kTileRows == 0 && kByteRun % kVectorStep == 0);

  /// Calls `visit(column, first_row, values, their_number)` for each run of `kByteRun` rows.
  template <class Visit>
  void for_each_run(Indices cols, const RunContext& run, const Visit& visit) const {
    const Index width = std::ssize(cols);
    const Index pitch = std::min<Index>(kByteRun, stride_) + kLanes;  // Spreads the cache's sets.
    Buffer<double> raw(kTileRows * width), centres(width), factors(width);
    Buffer<float> tile(kTileRows * width), strip(width * pitch);
    for (Index k = 0; k < width; ++k) {
      centres[k] = design_.centres[cols[k]];
      factors[k] = 1 / design_.scales[cols[k]];
    }
    for (Index first = 0; first < stride_; first += kByteRun) {
      run.check_cancelled();
      const Index length = std::min<Index>(kByteRun, stride_ - first);
      for (Index top = first; top < first + length; top += kTileRows) {
        const Index height = std::min(kTileRows, n_ - top);
        load_tile(design_.x, design_.order.subspan(top, height), cols, raw.data(), width, 1);
        for (Index i = 0; i < height; ++i) {
          kernels().standardize(&raw[i * width], centres.data(), factors.data(), width,
                                std::numeric_limits<float>::infinity(), &tile[i * width]);
        }
        std::fill(tile.begin() + height * width, tile.end(), 0.0f);
        transpose(tile.data(), width, kTileRows, width, &strip[top - first], pitch);
      }
      for (Index k = 0; k < width; ++k) visit(cols[k], first, &strip[k * pitch], length);
    }
  }

  const ScaledDesign& design_;
  const Index n_, stride_, n_runs_;
  Buffer<std::int8_t> bytes_;
  Buffer<float> steps_;  ///< What a byte's unit is worth, in each run of each column.
  std::vector<double> norms_, error_norms_;
  std::vector<Buffer<float>> floats_;
};

}  // namespace survrelief
