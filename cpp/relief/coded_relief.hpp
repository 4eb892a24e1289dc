// The two methods of relieff.hpp on `CodedRows`, for a study. Each takes some of those rows, in
// increasing order, as its targets and their neighbours. The weights are whole numbers that are
// proportional to the method's, so they serve only to rank the columns.
#pragma once

#include "relief/coded_rows.hpp"

namespace survrelief {

/// ReliefF for labels of 0 and 1: each column's differences to the nearest misses, less those to
/// the nearest hits, summed over the rows. Every row has equally many hits and misses, which is
/// fewer than `n_neighbors` if a class is small. All weights are 0 if a class has under two rows.
Buffer<double> coded_relieff(const CodedRows& coded, Indices rows, Indices labels,
                             Index n_neighbors, const RunContext& run);

/// RReliefF: each column's sum, over the pairs of a row and one of its nearest rows, of its
/// difference times (the pair's gap in `response` less the mean gap). That last factor is rounded
/// to whole levels, and clipped at three standard deviations. All weights are 0 if no gaps differ.
Buffer<double> coded_regression_relieff(const CodedRows& coded, Indices rows,
                                        std::span<const double> response, Index n_neighbors,
                                        const RunContext& run);

}  // namespace survrelief
