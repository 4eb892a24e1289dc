// I-RELIEF's passes over all pairs of rows. Only kernels.cpp includes this.

void scale_panel(const ScaleJob& request) {
  const ScaleJob job = request;
  const auto largest = broadcast<Floats>(job.largest);
  Ints sum[kRegisters] = {};
  for (int k = 0; k < job.n_columns; ++k) {
    const ScaledColumn column = job.columns[k];
    __builtin_prefetch(job.upcoming + std::int64_t{column.column} * kLanes);
    SURVRELIEF_UNROLL
    for (int r = 0; r < kRegisters; ++r) {
      Floats value = load<Floats>(job.panel + std::int64_t{column.column} * kLanes + r * kWidth);
      value = value == value ? value : broadcast<Floats>(column.fill);
      value = greater((value - column.offset) * column.factor + 0.5f, Floats{});
      const Ints fixed = __builtin_convertvector(value < largest ? value : largest, Ints);
      sum[r] += fixed;
      store(job.out + k * kLanes + r * kWidth, (Words)fixed + kFixedPointBias);
    }
  }
  SURVRELIEF_UNROLL
  for (int r = 0; r < kRegisters; ++r) add_widened(job.row_sums + r * kWidth, sum[r]);
}

void sum_margins(const MarginJob& job) {
  constexpr int R = 4;
  for (int lane = 0; lane < kMarginStrip; lane += R * kWidth) {
    const float* x = job.strip + lane;
    const float* coefficient = job.coefficients;
    Floats sum[R] = {};
    for (std::int64_t a = job.first_row; a < job.last_row; ++a) {
      for (std::int64_t b = 0; b < a; ++b, ++coefficient) {
        SURVRELIEF_UNROLL
        for (int r = 0; r < R; ++r) {
          sum[r] += *coefficient * magnitude(load<Floats>(x + a * kMarginStrip + r * kWidth) -
                                             load<Floats>(x + b * kMarginStrip + r * kWidth));
        }
      }
    }
    SURVRELIEF_UNROLL
    for (int r = 0; r < R; ++r) add_widened(job.out + lane + r * kWidth, sum[r]);
  }
}

constexpr int kFitsPerRegister = kWidth < kBatch ? kWidth : kBatch;
using Fits = float __attribute__((vector_size(kFitsPerRegister * 4)));
using FitBits = std::int32_t __attribute__((vector_size(kFitsPerRegister * 4)));

/// `Patterns` is their number per column, or 0 to read it from the job.
template <int Patterns>
void look_up_margins_in(const LookupJob job) {
  constexpr int kStep = kFitsPerRegister, R = kBatch / kStep;
  const int n_patterns = Patterns ? Patterns : job.n_patterns;
  const std::uint8_t* patterns = job.patterns;
  for (std::int64_t j = 0; j < job.n_columns; ++j, patterns += n_patterns) {
    SURVRELIEF_UNROLL
    for (int r = 0; r < R; ++r) {
      const auto four = [&](int k) {
        const auto bytes = load<std::uint32_t>(patterns + k);  // Loads are the bottleneck.
        const auto entry = [&](int i) {
          const float* table = job.tables + ((k + i) << kPatternBits) * kBatch + r * kStep;
          return load<Fits>(table + std::uint64_t{(bytes >> (8 * i)) & 0xff} * (kBatch / 4));
        };
        return (entry(0) + entry(1)) + (entry(2) + entry(3));
      };
      Fits total = four(0);
      SURVRELIEF_UNROLL
      for (int k = 4; k < n_patterns; k += 4) total += four(k);
      const std::int64_t at = j * kBatch + r * kStep;
      const Fits centred = job.values[j] - load<Fits>(job.centres + at);
      store(job.sums + at, load<Fits>(job.sums + at) + centred * total);
    }
  }
}

void look_up_margins(const LookupJob& job) {
  job.n_patterns == kMostPatterns ? look_up_margins_in<kMostPatterns>(job)
                                  : look_up_margins_in<0>(job);
}

void move_to_fill(const FillJob& job) {
  const auto size = [](Fits v) { return (Fits)((FitBits)v & 0x7fffffff); };
  for (int fit = 0; fit < kBatch; fit += kFitsPerRegister) {
    const auto fill = load<Fits>(job.fill + fit);
    Fits sum[4] = {};
    for (std::int64_t first = 0; first < job.n_values; first += 4) {
      SURVRELIEF_UNROLL
      for (int k = 0; k < 4; ++k) {
        const auto value = broadcast<Fits>(job.values[first + k]);
        const Fits change = (Fits)((FitBits)(size(fill - value) - size(value)) & (value == value));
        sum[k] += load<Fits>(job.coefficients + (first + k) * kBatch + fit) * change;
      }
    }
    store(job.sums + fit, load<Fits>(job.sums + fit) + ((sum[0] + sum[1]) + (sum[2] + sum[3])));
  }
}
