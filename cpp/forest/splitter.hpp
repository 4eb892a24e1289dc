#pragma once

#include "forest/every_cut.hpp"
#include "runtime/rng.hpp"

namespace survrelief {

/// Columns of which each node tries a fixed number. Giving the clinical variables a block of their
/// own keeps thousands of genes from crowding them out.
struct FeatureBlock {
  std::vector<std::int32_t> features;
  Index n_tried;
};

/// Chooses the splits of one tree.
class Splitter {
 public:
  Splitter(const TrainingData& data, std::vector<FeatureBlock> blocks, Index capacity,
           LeafLimits limits, Index n_cuts, Rng rng, const RunContext& run);

  /// With competing events, the better of the best splits for each cause's hazard.
  Split find(const NodeRows& node);

 private:
  Split best_of_tried();
  std::int32_t draw(FeatureBlock& block, Index n_drawn);
  void draw_cut_rows(const NodeRows& node);
  void search(std::int32_t feature, std::int32_t upcoming, BestSplit& best);
  void search_four(std::size_t first, BestSplit& best);
  void search_nominal(std::int32_t feature, BestSplit& best);
  bool varies(std::int32_t feature) const;

  /// Scans `n` cuts, where `cut_at(k)` gives the threshold and whether missing values go left.
  template <class CutAt, class Offer>
  void scan(const ScanColumn& column, Index n, const CutAt& cut_at, const Offer& offer);

  struct Level {
    double score = 0, weight = 0;
  };

  const TrainingData& data_;
  const RunContext& run_;
  std::vector<FeatureBlock> blocks_;
  Index n_cuts_;
  Rng rng_;
  NodeStatistics statistics_;
  std::optional<EveryCut> every_cut_;
  std::vector<std::int32_t> tried_, cut_rows_, levels_present_;
  std::vector<Level> levels_;
  Buffer<std::int32_t> level_of_row_;
  Buffer<float> place_of_level_;
};

}  // namespace survrelief
