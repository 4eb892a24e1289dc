#include "runtime/sort.hpp"

#include <array>
#include <numeric>

namespace survrelief {
namespace {

constexpr int kMaxDigitBits = 11;
constexpr Index kInsertionLimit = 24;
constexpr Index kChunk = 1 << 16;

using Histogram = std::array<std::uint32_t, 1 << kMaxDigitBits>;

struct KeyRange {
  std::uint64_t low = ~std::uint64_t{0}, high = 0;

  void include(const SortItem* items, Index n) {
    for (Index i = 0; i < n; ++i) {
      low = std::min(low, items[i].key);
      high = std::max(high, items[i].key);
    }
  }
};

/// The leading bits in which a range's keys differ. Adapting the digit to the range keeps buckets
/// small although floating-point keys crowd into a few exponents.
struct Digit {
  Digit(KeyRange range, int bits)
      : low(range.low),
        shift(std::max(0, static_cast<int>(std::bit_width(range.high - low)) - bits)),
        n_values(static_cast<Index>((range.high - low) >> shift) + 1) {}

  std::size_t of(const SortItem& item) const { return (item.key - low) >> shift; }

  std::uint64_t low;
  int shift;
  Index n_values;
};

void insertion_sort(const SortItem* from, SortItem* to, Index n) {
  for (Index i = 0; i < n; ++i) {
    const SortItem item = from[i];
    Index j = i;
    for (; j > 0 && to[j - 1].key > item.key; --j) to[j] = to[j - 1];
    to[j] = item;
  }
}

void sort_serially(SortItem* items, SortItem* scratch, Index n) {
  if (n <= kInsertionLimit) return insertion_sort(items, items, n);
  KeyRange range;
  range.include(items, n);
  if (range.low == range.high) return;
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))) + 1;
  const Digit digit(range, std::min(bits, kMaxDigitBits));
  Histogram next;
  std::fill_n(next.begin(), digit.n_values, 0);
  for (Index i = 0; i < n; ++i) ++next[digit.of(items[i])];
  std::exclusive_scan(next.begin(), next.begin() + digit.n_values, next.begin(), 0u);
  for (Index i = 0; i < n; ++i) scratch[next[digit.of(items[i])]++] = items[i];
  Index begin = 0;
  for (Index d = 0; d < digit.n_values; begin = next[d++]) {
    const Index size = next[d] - begin;
    if (size > kInsertionLimit) sort_serially(scratch + begin, items + begin, size);
  }
  insertion_sort(scratch, items, n);  // Finishes every small bucket in one sweep.
}

struct Bucket {
  Index begin, size;
  bool in_scratch;
};

/// Spreads a large bucket over smaller ones in the other array, using every thread.
/// Returns nothing if its keys are all equal.
std::vector<Bucket> spread(const Bucket& bucket, const SortItem* from, SortItem* to,
                           const RunContext& run) {
  const Index n_chunks = ceil_div(bucket.size, kChunk);
  std::vector<KeyRange> ranges(n_chunks);
  parallel_blocks(run, bucket.size, kChunk, [&](Index begin, Index end) {
    KeyRange range;
    range.include(from + begin, end - begin);
    ranges[begin / kChunk] = range;
  });
  KeyRange range;
  for (const KeyRange& r : ranges)
    range = {std::min(range.low, r.low), std::max(range.high, r.high)};
  if (range.low == range.high) return {};

  const Digit digit(range, kMaxDigitBits - 1);
  std::vector<Histogram> next(n_chunks);
  parallel_blocks(run, bucket.size, kChunk, [&](Index begin, Index end) {
    Histogram& counts = next[begin / kChunk];
    for (Index i = begin; i < end; ++i) ++counts[digit.of(from[i])];
  });
  std::vector<Bucket> parts;
  std::uint32_t position = 0;
  for (Index d = 0; d < digit.n_values; ++d) {
    const std::uint32_t first = position;
    for (Histogram& counts : next) position += std::exchange(counts[d], position);
    if (position > first) {
      parts.push_back({bucket.begin + first, position - first, !bucket.in_scratch});
    }
  }
  parallel_blocks(run, bucket.size, kChunk, [&](Index begin, Index end) {
    Histogram& slot = next[begin / kChunk];
    for (Index i = begin; i < end; ++i) to[slot[digit.of(from[i])]++] = from[i];
  });
  return parts;
}

}  // namespace

void sort_by_key(Buffer<SortItem>& items, const RunContext& run) {
  Buffer<SortItem> scratch(items.size());
  const auto home = [&](const Bucket& b) {
    return (b.in_scratch ? scratch : items).data() + b.begin;
  };
  const auto away = [&](const Bucket& b) {
    return (b.in_scratch ? items : scratch).data() + b.begin;
  };
  const Index task_limit =
      std::clamp<Index>(std::ssize(items) / (2 * run.n_threads), kChunk, 1 << 20);

  std::vector<Bucket> pending{{0, std::ssize(items), false}}, tasks;
  while (!pending.empty()) {
    const Bucket bucket = pending.back();
    pending.pop_back();
    std::vector<Bucket> parts;
    if (bucket.size > task_limit) parts = spread(bucket, home(bucket), away(bucket), run);
    if (parts.empty()) tasks.push_back(bucket);
    pending.insert(pending.end(), parts.begin(), parts.end());
  }
  std::sort(tasks.begin(), tasks.end(), [](auto& a, auto& b) { return a.size > b.size; });
  parallel_for(run, std::ssize(tasks), [&](Index t) {
    const Bucket& bucket = tasks[t];
    sort_serially(home(bucket), away(bucket), bucket.size);
    if (bucket.in_scratch) std::copy_n(home(bucket), bucket.size, away(bucket));
  });
}

}  // namespace survrelief
