#pragma once

#include <array>

#include "runtime/buffer.hpp"

namespace survrelief {

/// A set of distinct ranks that counts the members below any rank. Members are bits, under a
/// 16-way tree of prefix counts: a million ranks fit in 200 kB, and no step branches on the data.
class RankSet {
 public:
  /// Ranks up to and including `n` may be counted.
  explicit RankSet(Index n) : bits_(n / 64 + 1, 0) {
    for (Index width = std::ssize(bits_); width > 1; width = ceil_div(width, kFan)) {
      levels_.emplace_back(ceil_div(width, kFan) * kFan, 0);
    }
  }

  /// Adds a rank without counting it. Call `recount` after the last of these.
  void mark(std::uint32_t rank) { bits_[rank / 64] |= std::uint64_t{1} << (rank % 64); }

  void recount() {
    std::vector<std::uint32_t> sizes(bits_.size());
    for (std::size_t w = 0; w < bits_.size(); ++w) sizes[w] = popcount(bits_[w]);
    for (Buffer<std::uint32_t>& level : levels_) {
      std::vector<std::uint32_t> parents(level.size() / kFan, 0);
      sizes.resize(level.size(), 0);
      for (std::size_t i = 0; i < level.size(); ++i) {
        level[i] = parents[i / kFan];
        parents[i / kFan] += sizes[i];
      }
      sizes = std::move(parents);
    }
  }

  void insert(std::uint32_t rank) {
    mark(rank);
    std::uint32_t position = rank / 64;
    for (Buffer<std::uint32_t>& level : levels_) {
      std::uint32_t* __restrict siblings = level.data() + position / kFan * kFan;
      const std::uint32_t* is_after = kStep.data() + (kFan - 1 - position % kFan);
      for (std::uint32_t k = 0; k < kFan; ++k) siblings[k] += is_after[k];
      position /= kFan;
    }
  }

  std::uint32_t count_below(std::uint32_t rank) const {
    std::uint32_t position = rank / 64;
    std::uint32_t count = popcount(bits_[position] & ((std::uint64_t{1} << (rank % 64)) - 1));
    for (const Buffer<std::uint32_t>& level : levels_) {
      count += level[position];
      position /= kFan;
    }
    return count;
  }

 private:
  static constexpr std::uint32_t kFan = 16;
  static constexpr auto kStep = [] {
    std::array<std::uint32_t, 2 * kFan> step{};
    for (std::uint32_t k = kFan; k < 2 * kFan; ++k) step[k] = 1;
    return step;
  }();

  // std::popcount is a library call where the instruction cannot be assumed.
  static std::uint32_t popcount(std::uint64_t v) {
    v -= (v >> 1) & 0x5555555555555555;
    v = (v & 0x3333333333333333) + ((v >> 2) & 0x3333333333333333);
    return static_cast<std::uint32_t>(
        (((v + (v >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56);
  }

  Buffer<std::uint64_t> bits_;
  std::vector<Buffer<std::uint32_t>> levels_;
};

}  // namespace survrelief
