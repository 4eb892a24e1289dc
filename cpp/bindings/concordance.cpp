#include "concordance/concordance.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

namespace survrelief {
namespace {

/// The fields of `ScoredOutcomes`, in order.
using ScoredArrays = std::tuple<Array<double>, Array<bool>, Array<double>, Array<double>,
                                Array<bool>, Array<double>, Array<std::int64_t>>;

ScoredOutcomes scored_outcomes(const ScoredArrays& arrays) {
  return std::apply([](const auto&... array) { return ScoredOutcomes{span_of(array)...}; }, arrays);
}

}  // namespace

void bind_concordance(py::module_& module) {
  module.def("count_pairs", [](const ScoredArrays& arrays, int n_threads) {
    const ScoredOutcomes data = scored_outcomes(arrays);
    const PairCounts counts =
        run_without_gil(n_threads, 50.0 * static_cast<double>(data.time.size()),
                        [&](const RunContext& run) { return count_pairs(data, run); });
    return py::make_tuple(counts.estimate, counts.concordant, counts.discordant, counts.tied_risk);
  });
  module.def("concordance_influence", [](const ScoredArrays& arrays, int n_threads) {
    const ScoredOutcomes data = scored_outcomes(arrays);
    return to_array(run_without_gil(
        n_threads, 100.0 * static_cast<double>(data.time.size()),
        [&](const RunContext& run) { return concordance_influence(data, run).of_patient; }));
  });
}

}  // namespace survrelief
