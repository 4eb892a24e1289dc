#pragma once

#include <cstdint>

#include "runtime/buffer.hpp"

namespace survrelief {

enum class Stream : std::uint64_t { resample = 1, grow, permute };

/// SplitMix64, started from a hash of seed, purpose and task. It draws the same numbers under
/// every compiler, which the standard library's distributions do not.
class Rng {
 public:
  Rng(std::uint64_t seed, Stream stream, Index task)
      : state_(mix(mix(mix(seed + kIncrement) + static_cast<std::uint64_t>(stream)) +
                   static_cast<std::uint64_t>(task))) {}

  std::uint64_t next() { return mix(state_ += kIncrement); }

  /// An integer in [0, n). The bias, n / 2^64, is too small to matter.
  Index below(Index n) {
    return static_cast<Index>((static_cast<__uint128_t>(next()) * static_cast<std::uint64_t>(n)) >>
                              64);
  }

  /// A number in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  static constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

}  // namespace survrelief
