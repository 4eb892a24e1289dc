#include "relief/pair_sums.hpp"

#include "simd/dispatch.hpp"

namespace survrelief {

template <class Real>
Buffer<double> sum_differences(const ColumnCoding& coding, const PairList& pairs,
                               const RunContext& run) {
  constexpr bool kIsSingle = std::is_same_v<Real, float>;
  constexpr Index kGroupsPerCall = 256, kRowsPerLoad = 128,
                  kStrip = kIsSingle ? kSingleStrip : kLanes;
  const Index n = coding.n_rows(), n_groups = std::ssize(pairs.first);
  std::vector<double> row_weight(n, 0.0);
  for (Index g = 0; g < n_groups; ++g) {
    run.check_cancelled();
    for (Index k = pairs.start[g]; k < pairs.start[g + 1]; ++k) {
      row_weight[pairs.first[g]] += pairs.weight[k];
      row_weight[pairs.second[k]] += pairs.weight[k];
    }
  }
  const std::vector<Real> weights(pairs.weight.begin(), pairs.weight.end());
  const auto rows = index_range(0, n);
  Buffer<double> sums(ceil_div(coding.n_cols(), kStrip) * kStrip, 0.0);
  parallel_blocks(run, coding.n_cols(), kStrip, [&](Index begin, Index end) {
    const auto cols = index_range(begin, end);
    Buffer<Real> strip(n * kStrip);
    Buffer<double> tile(kRowsPerLoad * kStrip, 0.0);
    for (Index i = 0; i < n; i += kRowsPerLoad) {
      const Index n_rows = std::min(kRowsPerLoad, n - i);
      coding.load(Indices(rows).subspan(i, n_rows), cols, tile.data(), kStrip);
      std::copy_n(tile.data(), n_rows * kStrip, strip.data() + i * kStrip);
    }
    Real if_missing[kStrip] = {};
    bool keeps_missing = false, has_nominal = false;
    for (Index j = 0; j < end - begin; ++j) {
      const auto& column = coding[begin + j];
      has_nominal |= column.is_nominal;
      if (!column.has_missing) continue;
      if (column.is_nominal || column.is_constant) {
        keeps_missing = true;
        if_missing[j] = static_cast<Real>(column.is_constant ? 0 : 1 - 1.0 / column.n_levels);
        continue;
      }
      for (Index i = 0; i < n; ++i) {
        Real& value = strip[i * kStrip + j];
        if (value == value) continue;
        value = 0.5;
        sums[begin + j] += 0.5 * row_weight[i];
      }
    }
    for (Index g = 0; g < n_groups; g += kGroupsPerCall) {
      run.check_cancelled();
      const PairStrip<Real> job{strip.data(),
                                keeps_missing ? if_missing : nullptr,
                                has_nominal,
                                pairs.first.data() + g,
                                pairs.start.data() + g,
                                pairs.second.data(),
                                weights.data(),
                                std::min(kGroupsPerCall, n_groups - g),
                                sums.data() + begin};
      if constexpr (kIsSingle) {
        kernels().sum_single_differences(job);
      } else {
        kernels().sum_pair_differences(job);
      }
    }
  });
  sums.resize(coding.n_cols());
  return sums;
}

template Buffer<double> sum_differences<float>(const ColumnCoding&, const PairList&,
                                               const RunContext&);
template Buffer<double> sum_differences<double>(const ColumnCoding&, const PairList&,
                                                const RunContext&);

}  // namespace survrelief
