#pragma once

#include "runtime/matrix.hpp"

namespace survrelief {

struct SurfOptions {
  /// MultiSURF: a row's neighbours are nearer than its own mean distance by half a standard
  /// deviation. SURF: nearer than the mean of all distances.
  bool has_own_radius;
  bool uses_far;         ///< The star forms, in which the rows beyond count the other way.
  double hit_tolerance;  ///< Two rows are hits if their responses differ by less.
  Index most_distances;  ///< Held at once.
};

/// One weight per column: over all rows, the mean difference to near misses less that to near hits.
Buffer<double> surf(const MatrixView& x, std::span<const bool> is_nominal,
                    std::span<const double> response, const SurfOptions& options,
                    const RunContext& run);

}  // namespace survrelief
