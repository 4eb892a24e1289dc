#include "concordance/concordance.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "concordance/later_weights.hpp"

namespace survrelief {

void bind_concordance(py::module_& module) {
  module.def("count_pairs", [](const Array<double>& time, const Array<bool>& event,
                               const Array<double>& risk, const Array<double>& weight,
                               int n_threads) {
    const ScoredOutcomes data{span_of(time), span_of(event), span_of(risk), span_of(weight)};
    const PairCounts counts =
        run_without_gil(n_threads, 50.0 * static_cast<double>(time.size()),
                        [&](const RunContext& run) { return count_pairs(data, run); });
    return py::make_tuple(counts.estimate, counts.concordant, counts.discordant, counts.tied_risk);
  });
  module.def(
      "later_weights", [](const Array<double>& query_time, const Array<std::int32_t>& query_rank,
                          const Array<double>& item_time, const Array<std::int32_t>& item_rank,
                          const Array<double>& weight) {
        const RankedTimes queries{span_of(query_time), span_of(query_rank)};
        const RankedTimes items{span_of(item_time), span_of(item_rank)};
        const auto weights = span_of(weight);
        const double steps = 100.0 * static_cast<double>(query_time.size() + item_time.size());
        return to_array(run_without_gil(1, steps,
                                        [&](const RunContext& run) {
                                          return later_weights(queries, items, weights, run);
                                        }),
                        {query_time.size(), 3});
      });
  module.def("concordance_influence", [](const Array<double>& time, const Array<bool>& event,
                                         const Array<double>& risk, const Array<double>& weight,
                                         int n_threads) {
    const ScoredOutcomes data{span_of(time), span_of(event), span_of(risk), span_of(weight)};
    return to_array(run_without_gil(
        n_threads, 100.0 * static_cast<double>(time.size()),
        [&](const RunContext& run) { return concordance_influence(data, run).of_patient; }));
  });
}

}  // namespace survrelief
