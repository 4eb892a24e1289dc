#include "concordance/later_weights.hpp"

#include "runtime/sort.hpp"

namespace survrelief {

Buffer<double> later_weights(const RankedTimes& queries, const RankedTimes& items,
                             std::span<const double> weight, const RunContext& run) {
  const Index n_queries = std::ssize(queries.time), n_items = std::ssize(items.time);
  require(std::ssize(queries.rank) == n_queries && std::ssize(items.rank) == n_items &&
              std::ssize(weight) == n_items,
          "Times, ranks and weights must have the same length.");
  Index n_ranks = 0;
  for (const auto ranks : {queries.rank, items.rank}) {
    for (const Index rank : ranks) {
      require(rank >= 0, "A rank is negative.");
      n_ranks = std::max(n_ranks, rank + 1);
    }
  }
  const auto latest_first = [&](const RankedTimes& points) {
    return sorted_items(std::ssize(points.time), run,
                        [&](Index i) { return ~sort_key(points.time[i]); });
  };
  const auto query_order = latest_first(queries), item_order = latest_first(items);
  std::vector<double> fenwick(n_ranks + 1, 0.0), at_rank(n_ranks, 0.0);
  Buffer<double> sums(3 * n_queries);
  double total = 0;
  Index next = 0;
  for (const SortItem& query : query_order) {
    run.check_cancelled();
    for (; next < n_items && item_order[next].key <= query.key; ++next) {
      const Index item = item_order[next].index;
      total += weight[item];
      at_rank[items.rank[item]] += weight[item];
      for (Index r = items.rank[item] + 1; r <= n_ranks; r += r & -r) fenwick[r] += weight[item];
    }
    double* own = sums.data() + 3 * Index{query.index};
    own[0] = 0;
    for (Index r = queries.rank[query.index]; r > 0; r &= r - 1) own[0] += fenwick[r];
    own[1] = at_rank[queries.rank[query.index]];
    own[2] = total;
  }
  return sums;
}

}  // namespace survrelief
