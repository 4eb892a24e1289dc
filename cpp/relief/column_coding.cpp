#include "relief/column_coding.hpp"

#include <cmath>
#include <limits>

namespace survrelief {
namespace {

constexpr Index kStrip = 256, kRowsPerLoad = 16;
constexpr double kMaxSteps = 254;

template <class Visit>
void for_each_row(const MatrixView& x, Indices rows, Indices cols, const RunContext& run,
                  const Visit& visit) {
  Buffer<double> tile(kRowsPerLoad * kStrip);
  for (Index first = 0; first < std::ssize(rows); first += kRowsPerLoad) {
    run.check_cancelled();
    const Index n = std::min(kRowsPerLoad, std::ssize(rows) - first);
    load_tile(x, rows.subspan(first, n), cols, tile.data(), kStrip, 1);
    for (Index i = 0; i < n; ++i) visit(tile.data() + i * kStrip);
  }
}

}  // namespace

ColumnCoding::ColumnCoding(const MatrixView& x, std::span<const bool> is_nominal,
                           const RunContext& run)
    : x_(x), columns_(x.n_cols), offset_(x.n_cols), scale_(x.n_cols), listed_levels_(x.n_cols) {
  require(std::ssize(is_nominal) == x.n_cols, "is_nominal must have one entry per column.");
  for (Index j = 0; j < x.n_cols; ++j) columns_[j].is_nominal = is_nominal[j];
  const auto rows = index_range(0, x.n_rows);
  parallel_blocks(run, x.n_cols, kStrip, [&](Index begin, Index end) {
    describe_strip(index_range(begin, end), rows, run);
  });
}

void ColumnCoding::describe_strip(Indices cols, Indices rows, const RunContext& run) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kRounder = 0x1.8p52;  // Adding and subtracting it rounds to a whole number.
  const Index width = std::ssize(cols);
  double low[kStrip], high[kStrip], fractions[kStrip] = {}, missing[kStrip] = {};
  std::fill_n(low, kStrip, kInfinity);
  std::fill_n(high, kStrip, -kInfinity);
  for_each_row(x_, rows, cols, run, [&](const double* row) {
    for (Index j = 0; j < width; ++j) {
      const double v = row[j], fraction = std::abs((v + kRounder) - kRounder - v);
      low[j] = v < low[j] ? v : low[j];
      high[j] = v > high[j] ? v : high[j];
      fractions[j] = fraction > fractions[j] ? fraction : fractions[j];
      missing[j] += v != v ? 1.0 : 0.0;
    }
  });

  Buffer<std::int32_t> uncounted;
  for (Index j = 0; j < width; ++j) {
    const std::int32_t col = cols[j];
    Column& column = columns_[col];
    column.is_constant = !(low[j] < high[j]);
    column.has_missing = missing[j] > 0;
    if (column.is_constant) continue;
    const double range = high[j] - low[j];
    require(std::isfinite(range), "x holds an infinite value.");
    if (fractions[j] == 0 && range <= kMaxSteps) column.steps = static_cast<std::int32_t>(range);
    offset_[col] = low[j];
    scale_[col] = column.is_nominal ? 1 : 1 / std::max(range, std::numeric_limits<double>::min());
    if (column.is_nominal && column.steps == 0) {
      run.check_cancelled();
      list_levels(col, rows);
    } else if (column.is_nominal && column.has_missing) {
      uncounted.push_back(col);
    }
  }
  if (!uncounted.empty()) count_levels(uncounted, rows, run);
}

void ColumnCoding::count_levels(Indices cols, Indices rows, const RunContext& run) {
  constexpr Index kCodes = static_cast<Index>(kMaxSteps) + 1;
  const Index width = std::ssize(cols);
  std::vector<std::int16_t> is_seen(kCodes * width, 0);
  for_each_row(x_, rows, cols, run, [&](const double* row) {
    for (Index j = 0; j < width; ++j) {
      const double code = row[j] - offset_[cols[j]];
      is_seen[static_cast<Index>(code > 0 && code <= kMaxSteps ? code : 0) * width + j] = 1;
    }
  });
  for (Index j = 0; j < width; ++j) {
    Column& column = columns_[cols[j]];
    for (Index code = 0; code <= column.steps; ++code) column.n_levels += is_seen[code * width + j];
  }
}

void ColumnCoding::list_levels(std::int32_t col, Indices rows) {
  std::vector<double> values(rows.size());
  load_tile(x_, rows, {&col, 1}, values.data(), 1, 1);
  std::erase_if(values, [](double v) { return v != v; });
  std::sort(values.begin(), values.end());
  listed_levels_[col].assign(values.begin(), std::unique(values.begin(), values.end()));
  columns_[col].n_levels = static_cast<std::int32_t>(listed_levels_[col].size());
  columns_[col].steps = columns_[col].n_levels - 1;
  offset_[col] = 0;
}

void ColumnCoding::load(Indices rows, Indices cols, double* out, Index stride) const {
  load_tile(x_, rows, cols, out, stride, 1);
  const Index n_rows = std::ssize(rows);
  for (Index first = 0; first < std::ssize(cols); first += kStrip) {
    const Index width = std::min(kStrip, std::ssize(cols) - first);
    double offset[kStrip], scale[kStrip];
    for (Index j = 0; j < width; ++j) {
      offset[j] = offset_[cols[first + j]];
      scale[j] = scale_[cols[first + j]];
    }
    for (Index i = 0; i < n_rows; ++i) {
      double* row = out + i * stride + first;
      for (Index j = 0; j < width; ++j) row[j] = (row[j] - offset[j]) * scale[j];
    }
  }
  for (Index j = 0; j < std::ssize(cols); ++j) {
    const std::vector<double>& levels = listed_levels_[cols[j]];
    for (Index i = 0; i < n_rows && !levels.empty(); ++i) {
      double& v = out[i * stride + j];
      if (v == v) v = static_cast<double>(std::ranges::lower_bound(levels, v) - levels.begin());
    }
  }
}

}  // namespace survrelief
