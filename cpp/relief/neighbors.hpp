#pragma once

#include "relief/column_coding.hpp"

namespace survrelief {

struct Neighbor {
  double distance;
  std::int32_t row;

  /// Equidistant neighbours are taken in row order.
  bool operator<(const Neighbor& other) const {
    return distance < other.distance || (distance == other.distance && row < other.row);
  }
};

/// The k nearest rows of each class to each target row, by Manhattan distance over coded columns.
/// A row is never its own neighbour. Memory grows with targets x classes x k.
class NeighborSearch {
 public:
  /// `labels` run from 0; `targets` are distinct rows. `PackedRows` defines `is_coarse`.
  NeighborSearch(const ColumnCoding& coding, Indices labels, Indices targets, Index k,
                 bool is_coarse, const RunContext& run);

  const std::vector<Index>& class_sizes() const { return class_sizes_; }

  /// No distance from this target is off by more.
  double largest_error(Index target) const { return errors_[target] + worst_error_; }

  /// Nearest first; fewer than k if the class is small. `target` is a position in `targets`.
  std::span<const Neighbor> nearest(Index target, Index label) const;

 private:
  void offer(Index target, Index label, Neighbor candidate);
  std::span<Neighbor> heap(Index target, Index label) {
    return {heaps_.data() + target * slot_.back() + slot_[label],
            static_cast<std::size_t>(slot_[label + 1] - slot_[label])};
  }

  std::vector<Index> class_sizes_;
  std::vector<Index> slot_;  ///< Where each class's heap starts among a target's.
  Buffer<Neighbor> heaps_;
  Index n_targets_;
  Buffer<double> errors_;
  double worst_error_;
  Buffer<double> farthest_;  ///< The top of each heap, by class and then target.
};

}  // namespace survrelief
