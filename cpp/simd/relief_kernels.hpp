// Distances between panels of rows, and differences over neighbour pairs.
// Only kernels.cpp includes this.

template <int kRows>
void sum_minima_in(const PanelPair pair) {
  const std::uint32_t bias = kFixedPointBias * static_cast<std::uint32_t>(pair.n_words);
  for (int first = 0; first < pair.n_rows_a; first += kRows) {
    Words sum[kRows][kRegisters] = {};
    const std::uint32_t *a = pair.a + first, *b = pair.b;
#pragma GCC unroll 2
    for (int w = pair.n_words; w > 0; --w, a += kLanes, b += kLanes) {
      __builtin_prefetch(pair.upcoming + (pair.n_words - w) * (kLanes / 4), 0, 2);
      SURVRELIEF_UNROLL
      for (int i = 0; i < kRows; ++i) {
        SURVRELIEF_UNROLL
        for (int r = 0; r < kRegisters; ++r) {
          sum[i][r] += smaller(broadcast<Words>(a[i]), load<Words>(b + r * kWidth));
        }
      }
    }
    SURVRELIEF_UNROLL
    for (int i = 0; i < kRows; ++i) {
      SURVRELIEF_UNROLL
      for (int r = 0; r < kRegisters; ++r) {
        add_widened(pair.out + (first + i) * pair.out_stride + r * kWidth, (Ints)(sum[i][r] - bias),
                    pair.unit);
      }
    }
  }
}

void sum_minima(const PanelPair& pair) {
  // Half of the registers hold running sums, which hides the latency of the additions.
  if (kRegisters == 1 && pair.n_rows_a > 8) return sum_minima_in<16>(pair);
  pair.n_rows_a > 2 ? sum_minima_in<8 / kRegisters>(pair) : sum_minima_in<2>(pair);
}

/// `Planes` is the number of planes, or 0 to read it from the argument.
template <int Planes>
void count_mismatches_in(const PanelPair pair, int any_planes) {
  constexpr int kRows = 4 / kRegisters;
  const int n_planes = Planes ? Planes : any_planes;
  const int step = n_planes * kLanes;
  for (int first = 0; first < pair.n_rows_a; first += kRows) {
    Words total[kRows][kRegisters] = {};
    const std::uint32_t *a = pair.a + first, *b = pair.b;
    for (int left = pair.n_words; left > 0; left -= kPartialCounts) {
      Words partial[kRows][kRegisters] = {};
      for (int w = left < kPartialCounts ? left : kPartialCounts; w > 0;
           --w, a += step, b += step) {
        SURVRELIEF_UNROLL
        for (int i = 0; i < kRows; ++i) {
          SURVRELIEF_UNROLL
          for (int r = 0; r < kRegisters; ++r) {
            Words differs = {};
            for (int p = 0; p < n_planes; ++p) {
              differs |= a[p * kLanes + i] ^ load<Words>(b + p * kLanes + r * kWidth);
            }
            partial[i][r] += partial_counts(differs);
          }
        }
      }
      SURVRELIEF_UNROLL
      for (int i = 0; i < kRows; ++i) {
        SURVRELIEF_UNROLL
        for (int r = 0; r < kRegisters; ++r) total[i][r] += finish_counts(partial[i][r]);
      }
    }
    SURVRELIEF_UNROLL
    for (int i = 0; i < kRows; ++i) {
      SURVRELIEF_UNROLL
      for (int r = 0; r < kRegisters; ++r) {
        add_widened(pair.out + (first + i) * pair.out_stride + r * kWidth, (Ints)total[i][r],
                    pair.unit);
      }
    }
  }
}

void count_mismatches(const PanelPair& pair, int n_planes) {
  if (n_planes == 1) return count_mismatches_in<1>(pair, n_planes);
  if (n_planes == 2) return count_mismatches_in<2>(pair, n_planes);
  count_mismatches_in<0>(pair, n_planes);
}

template <bool HasMissing>
void sum_pair_differences_in(const double* strip, const WeightedPairs pairs,
                             const double* if_missing, double* sums) {
  constexpr int kStep = kWidth / 2, R = kLanes / kStep;
  const auto one = broadcast<Doubles>(1.0);
  Doubles sum[R];
  SURVRELIEF_UNROLL
  for (int r = 0; r < R; ++r) sum[r] = load<Doubles>(sums + r * kStep);
  for (std::int64_t g = 0; g < pairs.n_groups; ++g) {
    const double* a = strip + std::int64_t{pairs.first[g]} * kLanes;
    for (std::int64_t k = pairs.start[g]; k < pairs.start[g + 1]; ++k) {
      const double* b = strip + std::int64_t{pairs.second[k]} * kLanes;
      SURVRELIEF_UNROLL
      for (int r = 0; r < R; ++r) {
        const Doubles gap = magnitude(load<Doubles>(a + r * kStep) - load<Doubles>(b + r * kStep));
        Doubles difference = lesser(gap, one);
        if constexpr (HasMissing) {
          difference = gap == gap ? difference : load<Doubles>(if_missing + r * kStep);
        }
        sum[r] += pairs.weight[k] * difference;
      }
    }
  }
  SURVRELIEF_UNROLL
  for (int r = 0; r < R; ++r) store(sums + r * kStep, sum[r]);
}

void sum_pair_differences(const double* strip, const WeightedPairs& pairs, const double* if_missing,
                          double* sums) {
  if_missing ? sum_pair_differences_in<true>(strip, pairs, if_missing, sums)
             : sum_pair_differences_in<false>(strip, pairs, if_missing, sums);
}
