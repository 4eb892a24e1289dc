#pragma once

#include "forest/forest.hpp"
#include "forest/resample.hpp"

namespace survrelief {

/// Rows to predict. With a resampler they are the training rows, and each is averaged over the
/// trees that left it out: NaN if there is none.
struct Query {
  MatrixView x;
  const Resampler* out_of_bag;
};

/// The mean over trees of one number per leaf.
Buffer<double> predict_mean(const ForestView& forest, const Query& query,
                            std::span<const double> leaf_values, const RunContext& run);

/// Survival is free of any event. The other two are the event's own.
enum class Curve { survival, cumulative_hazard, incidence };

/// The mean of the leaves' Kaplan-Meier, Nelson-Aalen or Aalen-Johansen curves, as rows x times.
/// `event_times` are those of training; `times` must not decrease.
Buffer<double> predict_curves(const ForestView& forest, const Query& query, Curve curve,
                              std::span<const double> event_times, std::span<const double> times,
                              const RunContext& run);

/// The area under each leaf's Kaplan-Meier curve from 0 to `horizon`.
Buffer<double> leaf_restricted_means(const ForestView& forest, std::span<const double> event_times,
                                     double horizon, const RunContext& run);

/// Each row's leaf node in each tree, as rows x trees.
Buffer<std::int32_t> apply(const ForestView& forest, const MatrixView& x, const RunContext& run);

}  // namespace survrelief
