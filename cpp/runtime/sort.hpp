#pragma once

#include <bit>

#include "runtime/parallel.hpp"

namespace survrelief {

struct SortItem {
  std::uint64_t key;
  std::uint32_t index;
};

/// An integer that orders as the number does. Both zeros share a key, and NaN comes last.
inline std::uint64_t sort_key(double value) {
  if (value != value) return ~std::uint64_t{0};
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  const auto sign = static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> 63);
  return bits ^ (sign | (std::uint64_t{1} << 63));
}

/// A stable radix sort by key, most significant digit first.
void sort_by_key(Buffer<SortItem>& items, const RunContext& run);

/// The indices [0, n) with their keys, in key order.
template <class KeyOf>
Buffer<SortItem> sorted_items(Index n, const RunContext& run, const KeyOf& key_of) {
  Buffer<SortItem> items(n);
  parallel_blocks(run, n, 1 << 16, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) items[i] = {key_of(i), static_cast<std::uint32_t>(i)};
  });
  sort_by_key(items, run);
  return items;
}

}  // namespace survrelief
