// Vector types at the register width of the instruction set being compiled. Only kernels.cpp
// includes this, inside an unnamed namespace.

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

constexpr int kWidth = kBytes / 4;           // Floats in a register.
constexpr int kRegisters = kLanes / kWidth;  // Registers that hold 16 floats.

using Floats = float __attribute__((vector_size(kBytes)));
using Ints = std::int32_t __attribute__((vector_size(kBytes)));
using Words = std::uint32_t __attribute__((vector_size(kBytes)));
using Doubles = double __attribute__((vector_size(kBytes)));
using Longs = std::int64_t __attribute__((vector_size(kBytes)));

#define SURVRELIEF_INLINE inline __attribute__((always_inline))
#define SURVRELIEF_UNROLL _Pragma("GCC unroll 16")

template <class Vector, class T>
SURVRELIEF_INLINE Vector load(const T* source) {
  Vector v;
  __builtin_memcpy(&v, source, sizeof v);
  return v;
}

template <class Vector, class T>
SURVRELIEF_INLINE void store(T* target, Vector v) {
  __builtin_memcpy(target, &v, sizeof v);
}

template <class Vector, class T>
SURVRELIEF_INLINE Vector broadcast(T value) {
  return value - Vector{};  // Unlike adding zero, this is the identity even for -0.
}

SURVRELIEF_INLINE Floats magnitude(Floats v) { return (Floats)((Ints)v & 0x7fffffff); }
SURVRELIEF_INLINE Doubles magnitude(Doubles v) { return (Doubles)((Longs)v & 0x7fffffffffffffff); }

/// The maximum; `b` where `a` is NaN.
SURVRELIEF_INLINE Floats greater(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
  return _mm_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

/// A register's lanes as doubles. GCC sends the portable form through memory, which stalls.
struct Widened {
  Doubles low, high;
};

#if defined(__AVX512F__)
SURVRELIEF_INLINE Widened widen(Floats v) {
  return {_mm512_maskz_cvtps_pd(0xff, _mm512_maskz_extractf32x8_ps(0xff, v, 0)),
          _mm512_maskz_cvtps_pd(0xff, _mm512_maskz_extractf32x8_ps(0xff, v, 1))};
}
SURVRELIEF_INLINE Widened widen(Ints v) {
  return {_mm512_maskz_cvtepi32_pd(0xff, _mm512_maskz_extracti32x8_epi32(0xff, (__m512i)v, 0)),
          _mm512_maskz_cvtepi32_pd(0xff, _mm512_maskz_extracti32x8_epi32(0xff, (__m512i)v, 1))};
}
#elif defined(__AVX2__)
SURVRELIEF_INLINE Widened widen(Floats v) {
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(v)), _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1))};
}
SURVRELIEF_INLINE Widened widen(Ints v) {
  return {_mm256_cvtepi32_pd(_mm256_castsi256_si128((__m256i)v)),
          _mm256_cvtepi32_pd(_mm256_extracti128_si256((__m256i)v, 1))};
}
#elif defined(__SSE2__)
SURVRELIEF_INLINE Widened widen(Floats v) {
  return {_mm_cvtps_pd(v), _mm_cvtps_pd(_mm_movehl_ps(v, v))};
}
SURVRELIEF_INLINE Widened widen(Ints v) {
  return {_mm_cvtepi32_pd((__m128i)v), _mm_cvtepi32_pd(_mm_shuffle_epi32((__m128i)v, 0xee))};
}
#else
template <class Vector>
SURVRELIEF_INLINE Widened widen(Vector v) {
  return {Doubles{double(v[0]), double(v[1])}, Doubles{double(v[2]), double(v[3])}};
}
#endif

/// Adds `factor` times each lane, widened to double, to `target`.
template <class Vector>
SURVRELIEF_INLINE void add_widened(double* target, Vector v, double factor = 1.0) {
  const Widened wide = widen(v);
  store(target, load<Doubles>(target) + wide.low * factor);
  store(target + kWidth / 2, load<Doubles>(target + kWidth / 2) + wide.high * factor);
}

/// The lanes of a comparison, in the form that the instruction set applies fastest.
#if defined(__AVX512F__)
using Mask = __mmask16;
SURVRELIEF_INLINE Mask mask_of(Ints v) { return _mm512_movepi32_mask((__m512i)v); }
SURVRELIEF_INLINE Mask at_most(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
SURVRELIEF_INLINE Mask is_missing(Floats a) { return _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q); }
SURVRELIEF_INLINE Floats add_where(Mask mask, Floats sum, Floats term) {
  return _mm512_mask_add_ps(sum, mask, sum, term);
}
SURVRELIEF_INLINE Ints add_where(Mask mask, Ints sum, Ints term) {
  return (Ints)_mm512_mask_add_epi32((__m512i)sum, mask, (__m512i)sum, (__m512i)term);
}
SURVRELIEF_INLINE Ints count_where(Mask mask, Ints count) {
  return add_where(mask, count, broadcast<Ints>(1));
}
#else
using Mask = Ints;
SURVRELIEF_INLINE Mask mask_of(Ints v) { return v; }
SURVRELIEF_INLINE Mask at_most(Floats a, Floats b) { return a <= b; }
SURVRELIEF_INLINE Mask is_missing(Floats a) { return a != a; }
template <class Vector>
SURVRELIEF_INLINE Vector add_where(Mask mask, Vector sum, Vector term) {
  return sum + (Vector)(mask & (Ints)term);
}
SURVRELIEF_INLINE Ints count_where(Mask mask, Ints count) { return count - mask; }
#endif

/// `compress` moves the lanes whose bit is set to the front, in order.
#if defined(__AVX512F__)
SURVRELIEF_INLINE unsigned sign_bits(Ints v) { return mask_of(v); }
SURVRELIEF_INLINE Ints compress(unsigned bits, Ints v) {
  return (Ints)_mm512_mask_compress_epi32((__m512i)v, static_cast<Mask>(bits), (__m512i)v);
}
#elif defined(__AVX2__)
SURVRELIEF_INLINE unsigned sign_bits(Ints v) { return _mm256_movemask_ps((Floats)v); }
struct SetLanes {
  std::uint8_t of[256][8] = {};
  constexpr SetLanes() {
    for (int bits = 0; bits < 256; ++bits) {
      for (std::uint8_t lane = 0, n = 0; lane < 8; ++lane) {
        if (bits >> lane & 1) of[bits][n++] = lane;
      }
    }
  }
};
constexpr SetLanes kSetLanes;
SURVRELIEF_INLINE Ints compress(unsigned bits, Ints v) {
  const __m128i lanes = _mm_cvtsi64_si128(load<long long>(kSetLanes.of[bits]));
  return (Ints)_mm256_permutevar8x32_epi32((__m256i)v, _mm256_cvtepu8_epi32(lanes));
}
#endif

/// The smaller of two biased fixed-point values.
SURVRELIEF_INLINE Words smaller(Words a, Words b) {
#if defined(__SSE2__) && !defined(__SSE4_1__)
  return (Words)_mm_min_ps((Floats)a, (Floats)b);
#else
  return a < b ? a : b;
#endif
}

/// Bit counts that can be added up `kPartialCounts` times before `finish_counts` must total them.
#if defined(__AVX512VPOPCNTDQ__)
constexpr int kPartialCounts = kPanelChunk;
SURVRELIEF_INLINE Words partial_counts(Words v) { return (Words)_mm512_popcnt_epi32((__m512i)v); }
SURVRELIEF_INLINE Words finish_counts(Words v) { return v; }
#else
constexpr int kPartialCounts = 31;  // A byte holds 31 counts of up to 8.
SURVRELIEF_INLINE Words partial_counts(Words v) {
#if defined(__AVX2__)
  constexpr long long kLow = 0x0302020102010100, kHigh = 0x0403030203020201;  // Bits per nibble.
  const auto look_up = [](Words nibbles) {
#if defined(__AVX512F__)
    return (Words)_mm512_shuffle_epi8(_mm512_set4_epi64(kHigh, kLow, kHigh, kLow),
                                      (__m512i)nibbles);
#else
    return (Words)_mm256_shuffle_epi8(_mm256_set_epi64x(kHigh, kLow, kHigh, kLow),
                                      (__m256i)nibbles);
#endif
  };
  return look_up(v & 0x0f0f0f0f) + look_up((v >> 4) & 0x0f0f0f0f);
#elif defined(__ARM_NEON)
  return (Words)vcntq_u8((uint8x16_t)v);
#else
  v -= (v >> 1) & 0x55555555;
  v = (v & 0x33333333) + ((v >> 2) & 0x33333333);
  return (v + (v >> 4)) & 0x0f0f0f0f;
#endif
}
SURVRELIEF_INLINE Words finish_counts(Words v) {
  v = (v & 0x00ff00ff) + ((v >> 8) & 0x00ff00ff);
  return (v & 0xffff) + (v >> 16);
}
#endif
