#pragma once

#include <optional>

#include "forest/forest.hpp"
#include "simd/kernels.hpp"

namespace survrelief {

/// A forest of small trees, as lists of their splits. Trying every split on a whole vector of rows
/// is then quicker than following each row down its own path.
class SmallTrees {
 public:
  /// Nothing if the trees are large, or a nominal split has more levels than a word has bits.
  /// The forest must have passed `check_nodes`.
  static std::optional<SmallTrees> of(const ForestView& forest, Index n_features);

  /// One thread's rows, at most `kSweptRows` at a time.
  class Band {
   public:
    explicit Band(const SmallTrees& trees);
    void load(const MatrixView& x, Index begin, Index end);
    /// As `Router::route`, for some of the loaded rows, in increasing order.
    const std::int32_t* route(Index tree, Indices rows);

   private:
    const SmallTrees& trees_;
    Buffer<float> values_;
    Index begin_ = 0;
    std::int32_t node_of_[kSweptRows];
  };

 private:
  Buffer<std::int32_t> features_;  ///< Those that any split uses, in increasing order.
  Buffer<SweptSplit> splits_;
  Buffer<Index> first_split_;  ///< Of each tree, and the total.
};

}  // namespace survrelief
