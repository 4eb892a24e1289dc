#include "concordance/concordance.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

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
