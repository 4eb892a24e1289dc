#include "relief/nearest.hpp"

#include "relief/neighbors.hpp"
#include "relief/packed_rows.hpp"

namespace survrelief {
namespace {

/// With fewer, the exact distances are a small part of the work.
constexpr Index kFewestColumns = 512, kFewestTargets = 256;
constexpr Index kSpareCandidates = 24;

}  // namespace

Nearest::Nearest(const ColumnCoding& coding, Indices labels, Indices targets, Index k,
                 const RunContext& run) {
  const Index n_targets = std::ssize(targets);
  const auto continuous = PackedRows::continuous_columns(coding);
  const bool is_coarse = std::ssize(continuous) >= kFewestColumns && n_targets >= kFewestTargets;
  const Index n_kept = is_coarse ? k + k / 2 + kSpareCandidates : k;
  const NeighborSearch search(coding, labels, targets, n_kept, is_coarse, run);
  class_sizes = search.class_sizes();
  const Index n_classes = std::ssize(class_sizes);
  rows.resize(n_targets * n_classes);

  // A candidate is surely in if it is nearer than the first one left out by more than the margin,
  // and surely out if it is that much farther than the last one in.
  std::vector<Neighbor> doubtful;
  std::vector<Index> first_doubtful{0};
  Buffer<std::int32_t> pairs, unsettled, unsettled_rows;
  for (Index t = 0; t < n_targets; ++t) {
    run.check_cancelled();
    const double margin = 2 * search.largest_error(t);
    bool is_settled = true;
    for (Index label = 0; label < n_classes; ++label) {
      const auto found = search.nearest(t, label);
      const bool has_spare = std::ssize(found) > k;
      for (const Neighbor& candidate : found) {
        if (!has_spare || candidate.distance + margin < found[k].distance) {
          rows[t * n_classes + label].push_back(candidate.row);
        } else if (candidate.distance <= found[k - 1].distance + margin) {
          doubtful.push_back(candidate);
          pairs.insert(pairs.end(), {targets[t], candidate.row});
          is_settled &= &candidate != &found.back() || std::ssize(found) < n_kept;
        }
      }
      first_doubtful.push_back(std::ssize(doubtful));
    }
    if (is_settled) continue;
    unsettled.push_back(static_cast<std::int32_t>(t));
    unsettled_rows.push_back(targets[t]);
  }
  const auto gaps = PackedRows::rounding_gaps(coding, continuous, pairs, run);
  for (std::size_t d = 0; d < doubtful.size(); ++d)
    doubtful[d].distance += static_cast<double>(gaps[d]);
  for (std::size_t list = 0; list < rows.size(); ++list) {
    auto next = doubtful.begin() + first_doubtful[list];
    const auto end = doubtful.begin() + first_doubtful[list + 1];
    std::sort(next, end);
    for (; next != end && std::ssize(rows[list]) < k; ++next) rows[list].push_back(next->row);
  }

  // Some targets have more close ties than there were spare candidates.
  if (!unsettled.empty()) {
    const NeighborSearch exact(coding, labels, unsettled_rows, k, false, run);
    for (Index u = 0; u < std::ssize(unsettled); ++u) {
      for (Index label = 0; label < n_classes; ++label) {
        auto& own = rows[unsettled[u] * n_classes + label];
        own.clear();
        for (const Neighbor& neighbor : exact.nearest(u, label)) own.push_back(neighbor.row);
      }
    }
  }
  parallel_blocks(run, std::ssize(rows), 256, [&](Index begin, Index end) {
    for (Index list = begin; list < end; ++list) std::ranges::sort(rows[list]);
  });
}

}  // namespace survrelief
