#pragma once

#include "relief/column_coding.hpp"

namespace survrelief {

/// Weighted pairs of rows, grouped by their first row.
struct PairList {
  void begin_group(std::int32_t row) {
    first.push_back(row);
    start.push_back(start.back());
  }
  void add(std::int32_t row, double pair_weight) {
    second.push_back(row);
    weight.push_back(pair_weight);
    ++start.back();
  }

  std::vector<std::int32_t> first, second;
  std::vector<std::int64_t> start{0};
  std::vector<double> weight;
};

/// For each column, the weighted sum of its differences over the pairs. They are taken in the
/// precision of `Real`, and each group's sum is then added in double.
template <class Real>
Buffer<double> sum_differences(const ColumnCoding& coding, const PairList& pairs,
                               const RunContext& run);

}  // namespace survrelief
