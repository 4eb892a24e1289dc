#pragma once

#include "relief/column_coding.hpp"

namespace survrelief {

/// The k nearest rows of each class to each target, exactly as `NeighborSearch` defines them.
///
/// Where continuous columns are many, a search on coarse values comes first. Its error has a proven
/// bound, so only rows that lie within that bound of the k-th need their exact distance.
struct Nearest {
  Nearest(const ColumnCoding& coding, Indices labels, Indices targets, Index k,
          const RunContext& run);

  /// In row order. `target` is a position in `targets`.
  Indices of(Index target, Index label) const {
    return rows[target * std::ssize(class_sizes) + label];
  }

  std::vector<Index> class_sizes;
  std::vector<std::vector<std::int32_t>> rows;
};

}  // namespace survrelief
