// Sums and look-ups along one vector. Only kernels.cpp includes this.

/// Entries of a table of 64 floats.
SURVRELIEF_INLINE Floats look_up(const float* table, Ints place) {
#if defined(__AVX512F__)
  const auto half = [&](const float* part) {
    return (Floats)_mm512_permutex2var_ps(load<Floats>(part), (__m512i)place,
                                          load<Floats>(part + kWidth));
  };
  return place < 32 ? half(table) : half(table + 32);
#else
  Floats found;
  SURVRELIEF_UNROLL
  for (int k = 0; k < kWidth; ++k) found[k] = table[place[k]];
  return found;
#endif
}

void score_places(const float* knots, const float* scores, float* values, std::int32_t n) {
  for (int i = 0; i < n; i += kWidth) {
    const auto value = load<Floats>(values + i);
    Ints below = {};
#if defined(__AVX512F__)
    SURVRELIEF_UNROLL
    for (int step = 32; step > 0; step /= 2) {
      below += (look_up(knots, below + (step - 1)) < value) & step;
    }
    const Floats score =
        look_up(knots, below) == value ? look_up(scores + 64, below) : look_up(scores, below);
#else
    // With no quick look-up, it is faster to compare with every knot.
    SURVRELIEF_UNROLL
    for (int k = 0; k < 63; ++k) below -= broadcast<Floats>(knots[k]) < value;
    const Floats score = look_up(scores, below + ((look_up(knots, below) == value) & 64));
#endif
    store(values + i, value == value ? score : value);
  }
}

/// Of 16 lanes, by halves, as every instruction set adds them.
SURVRELIEF_INLINE float lane_total(const Floats* sums) {
  using Four = float __attribute__((vector_size(16)));
  const auto* lanes = reinterpret_cast<const float*>(sums);
  const Four four = (load<Four>(lanes) + load<Four>(lanes + 8)) +
                    (load<Four>(lanes + 4) + load<Four>(lanes + 12));
  return (four[0] + four[2]) + (four[1] + four[3]);
}

float dot(const float* a, const float* b, std::int64_t n) {
  Floats sums[2 * kRegisters] = {};
  for (std::int64_t i = 0; i < n; i += kVectorStep) {
    SURVRELIEF_UNROLL
    for (int r = 0; r < 2 * kRegisters; ++r) {
      sums[r] += load<Floats>(a + i + r * kWidth) * load<Floats>(b + i + r * kWidth);
    }
  }
  SURVRELIEF_UNROLL
  for (int r = 0; r < kRegisters; ++r) sums[r] += sums[kRegisters + r];
  return lane_total(sums);
}

void add_multiple(float* target, const float* x, float factor, std::int64_t n) {
  for (std::int64_t i = 0; i < n; i += kWidth) {
    store(target + i, load<Floats>(target + i) + factor * load<Floats>(x + i));
  }
}

void standardize(const double* values, const double* centres, const double* factors, std::int64_t n,
                 float largest, float* out) {
  for (std::int64_t j = 0; j < n; ++j) {
    const auto z = static_cast<float>((values[j] - centres[j]) * factors[j]);
    const float known = z == z ? z : 0.0f;
    const float below = known < largest ? known : largest;
    out[j] = below > -largest ? below : -largest;
  }
}

float round_to_bytes(float* __restrict values, std::int64_t n, std::int8_t* __restrict bytes) {
  // Magnitudes are in the order of their bits, and a maximum of integers can be vectorised.
  std::int32_t most = 0;
  for (std::int64_t i = 0; i < n; ++i) {
    const std::int32_t bits = load<std::int32_t>(values + i) & 0x7fffffff;
    most = bits > most ? bits : most;
  }
  // Outside these limits a step or its inverse might overflow, so all the values count as error.
  constexpr float kLeast = 1e-30f, kMost = 1e30f;
  const auto largest = load<float>(&most);
  if (largest < kLeast || largest > kMost) {
    __builtin_memset(bytes, 0, n);
    return 0;
  }
  const float step = largest / kLargestByte, factor = kLargestByte / largest;
  for (std::int64_t i = 0; i < n; ++i) {
    const int code = static_cast<int>(values[i] * factor + (kLargestByte + 0.5f)) - kLargestByte;
    bytes[i] = static_cast<std::int8_t>(code);
    values[i] -= static_cast<float>(code) * step;
  }
  return step;
}

std::int32_t dot_bytes(const std::int8_t* a, const std::int16_t* b, std::int64_t n) {
  std::int32_t sum = 0;
  for (std::int64_t i = 0; i < n; ++i) sum += static_cast<std::int16_t>(a[i]) * b[i];
  return sum;
}

void add_weighted_rows(const float* tile, const float* weights, std::int64_t n_sums, float* sums) {
  for (int j = 0; j < kSumStrip; j += kWidth) {
    Floats rows[kSumRows];
    SURVRELIEF_UNROLL
    for (int r = 0; r < kSumRows; ++r) rows[r] = load<Floats>(tile + r * kSumStrip + j);
    const auto add_to = [&](std::int64_t k) {
      Floats total = rows[0] * weights[k * kSumRows];
      SURVRELIEF_UNROLL
      for (int r = 1; r < kSumRows; ++r) total += rows[r] * weights[k * kSumRows + r];
      float* sum = sums + k * kSumStrip + j;
      store(sum, load<Floats>(sum) + total);
    };
    for (std::int64_t k = 0; k < n_sums - 1; ++k) add_to(k);
    SURVRELIEF_UNROLL
    for (int r = 0; r < kSumRows; ++r) rows[r] *= rows[r];
    add_to(n_sums - 1);
  }
}

template <class T>
void add_to_moments(const T* const (&rows)[kMomentRows], std::int64_t n, const Moments& moments) {
  const T* row[kMomentRows];
  for (int i = 0; i < kMomentRows; ++i) row[i] = rows[i];
  const auto [origins, counts, sums, squares] = moments;
#pragma GCC ivdep
  for (std::int64_t j = 0; j < n; ++j) {
    double origin = origins[j], count = counts[j], sum = sums[j], square = squares[j];
    SURVRELIEF_UNROLL
    for (int i = 0; i < kMomentRows; ++i) {
      const double value = row[i][j];
      origin = origin == origin ? origin : value;
      const double gap = value - origin, known = gap == gap ? gap : 0.0;
      count += gap == gap ? 1.0 : 0.0;
      sum += known;
      square += known * known;
    }
    origins[j] = origin;
    counts[j] = count;
    sums[j] = sum;
    squares[j] = square;
  }
}
