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

enum class Columns { numeric, with_nominal, with_missing };

template <Columns Kind, class Vector, class Real>
void sum_differences_in(const PairStrip<Real> job) {
  constexpr bool kIsSingle = sizeof(Real) == 4;
  constexpr int kStrip = kIsSingle ? kSingleStrip : kLanes, kStep = kBytes / sizeof(Real);
  constexpr int R = kStrip / kStep < 4 ? kStrip / kStep : 4;
  const auto one = broadcast<Vector>(Real{1});
  for (int column = 0; column < kStrip; column += R * kStep) {
    for (std::int64_t g = 0; g < job.n_groups; ++g) {
      const Real* a = job.values + std::int64_t{job.first[g]} * kStrip + column;
      Vector sum[R] = {};
      for (std::int64_t k = job.start[g]; k < job.start[g + 1]; ++k) {
        const Real* b = job.values + std::int64_t{job.second[k]} * kStrip + column;
        SURVRELIEF_UNROLL
        for (int r = 0; r < R; ++r) {
          const Vector gap = magnitude(load<Vector>(a + r * kStep) - load<Vector>(b + r * kStep));
          Vector difference = gap;
          if constexpr (Kind != Columns::numeric) difference = gap < one ? gap : one;
          if constexpr (Kind == Columns::with_missing) {
            difference =
                gap == gap ? difference : load<Vector>(job.if_missing + column + r * kStep);
          }
          sum[r] += job.weight[k] * difference;
        }
      }
      SURVRELIEF_UNROLL
      for (int r = 0; r < R; ++r) {
        double* total = job.sums + column + r * kStep;
        if constexpr (kIsSingle) {
          add_widened(total, sum[r]);
        } else {
          store(total, load<Doubles>(total) + sum[r]);
        }
      }
    }
  }
}

template <class Vector, class Real>
void sum_differences(const PairStrip<Real>& job) {
  if (job.if_missing) return sum_differences_in<Columns::with_missing, Vector>(job);
  job.has_nominal ? sum_differences_in<Columns::with_nominal, Vector>(job)
                  : sum_differences_in<Columns::numeric, Vector>(job);
}
