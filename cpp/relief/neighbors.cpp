#include "relief/neighbors.hpp"

#include <limits>
#include <mutex>

#include "relief/packed_rows.hpp"

namespace survrelief {
namespace {

constexpr Index kTile = PackedRows::kTile;
constexpr Neighbor kNobody{std::numeric_limits<double>::infinity(), -1};

/// All rows, the targets first, so that only the leading tiles need their distances.
Buffer<std::int32_t> targets_first(Indices targets, Index n_rows) {
  std::vector<bool> is_target(n_rows, false);
  for (const std::int32_t row : targets) {
    require(row >= 0 && row < n_rows && !is_target[row], "targets must be distinct rows.");
    is_target[row] = true;
  }
  Buffer<std::int32_t> order(targets.begin(), targets.end());
  for (std::int32_t row = 0; row < n_rows; ++row) {
    if (!is_target[row]) order.push_back(row);
  }
  return order;
}

}  // namespace

NeighborSearch::NeighborSearch(const ColumnCoding& coding, Indices labels, Indices targets, Index k,
                               bool is_coarse, const RunContext& run)
    : slot_{0}, n_targets_(std::ssize(targets)) {
  const Index n = coding.n_rows();
  require(k > 0 && n_targets_ > 0, "At least one neighbour and one target are needed.");
  require(std::ssize(labels) == n, "labels must have one entry per row.");
  for (const std::int32_t label : labels) {
    require(label >= 0 && label < n, "labels must be codes from 0.");
    if (label >= std::ssize(class_sizes_)) class_sizes_.resize(label + 1, 0);
    ++class_sizes_[label];
  }
  for (const Index size : class_sizes_) slot_.push_back(slot_.back() + std::min(k, size));
  const Index n_classes = std::ssize(class_sizes_);
  heaps_.resize(n_targets_ * slot_.back());
  parallel_blocks(run, std::ssize(heaps_), 1 << 16, [&](Index begin, Index end) {
    std::fill(heaps_.begin() + begin, heaps_.begin() + end, kNobody);
  });
  farthest_.assign(n_classes * n_targets_, kNobody.distance);

  const auto order = targets_first(targets, n);
  const PackedRows packed(coding, order, is_coarse, run);
  errors_ = packed.row_errors();
  worst_error_ = std::ranges::max(errors_);
  Buffer<std::int32_t> label_at(n);
  for (Index i = 0; i < n; ++i) label_at[i] = labels[order[i]];

  // Each pair is measured once and offered to both rows. The k smallest under a total order are
  // the same whichever tile arrives first, so the locks leave no trace in the result.
  const Index n_tiles = ceil_div(n, kTile), n_target_tiles = ceil_div(n_targets_, kTile);
  std::vector<std::mutex> locks(n_target_tiles);
  const auto measure = [&](Index tile_a, Index tile_b, double* distance) {
    packed.tile_distances(tile_a, tile_b, distance, run);
    const Index first_a = tile_a * kTile, first_b = tile_b * kTile;
    const Index n_a = std::min(kTile, n - first_a), n_b = std::min(kTile, n - first_b);
    const auto start = [&](Index i) { return tile_a == tile_b ? i + 1 : 0; };
    {
      const std::lock_guard lock(locks[tile_a]);
      for (Index i = 0; i < std::min(n_a, n_targets_ - first_a); ++i) {
        const double* limit = farthest_.data() + first_a + i;
        for (Index j = start(i); j < n_b; ++j) {
          const double d = distance[i * kTile + j];
          const Index label = label_at[first_b + j];
          if (d <= limit[label * n_targets_]) offer(first_a + i, label, {d, order[first_b + j]});
        }
      }
    }
    if (tile_b >= n_target_tiles) return;
    const std::lock_guard lock(locks[tile_b]);
    const Index n_targets_b = std::min(n_b, n_targets_ - first_b);
    for (Index i = 0; i < n_a; ++i) {
      const Index label = label_at[first_a + i];
      const double* limit = farthest_.data() + label * n_targets_ + first_b;
      for (Index j = start(i); j < n_targets_b; ++j) {
        const double d = distance[i * kTile + j];
        if (d <= limit[j]) offer(first_b + j, label, {d, order[first_a + i]});
      }
    }
  };
  // Going along diagonals, tasks that run together seldom share a tile.
  parallel_for(run, n_tiles * n_target_tiles, [&](Index task) {
    const Index tile_a = task % n_target_tiles, tile_b = tile_a + task / n_target_tiles;
    if (tile_b >= n_tiles) return;
    Buffer<double> distance(kTile * kTile);
    measure(tile_a, tile_b, distance.data());
  });
  parallel_blocks(run, n_targets_, 64, [&](Index begin, Index end) {
    for (Index target = begin; target < end; ++target) {
      for (Index label = 0; label < n_classes; ++label) {
        const auto found = heap(target, label);
        std::sort(found.begin(), found.end());
      }
    }
  });
}

void NeighborSearch::offer(Index target, Index label, Neighbor candidate) {
  const auto found = heap(target, label);
  if (!(candidate < found[0])) return;
  std::size_t hole = 0;
  for (std::size_t child = 1; child < found.size(); child = 2 * hole + 1) {
    child += child + 1 < found.size() && found[child] < found[child + 1];
    if (!(candidate < found[child])) break;
    found[hole] = found[child];
    hole = child;
  }
  found[hole] = candidate;
  farthest_[label * n_targets_ + target] = found[0].distance;
}

std::span<const Neighbor> NeighborSearch::nearest(Index target, Index label) const {
  const Neighbor* first = heaps_.data() + target * slot_.back() + slot_[label];
  Index size = slot_[label + 1] - slot_[label];
  while (size > 0 && first[size - 1].row == kNobody.row) --size;
  return {first, static_cast<std::size_t>(size)};
}

}  // namespace survrelief
