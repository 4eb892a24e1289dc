#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "cox/partial_likelihood.hpp"

namespace survrelief {

void bind_cox(py::module_& module) {
  module.def("partial_likelihood", [](const Array<double>& time, const Array<bool>& event,
                                      const Array<double>& predictor, bool efron, int n_threads) {
    const CoxState state{span_of(time), span_of(event), span_of(predictor), efron};
    auto result =
        run_without_gil(n_threads, 20.0 * static_cast<double>(time.size()),
                        [&](const RunContext& run) { return partial_likelihood(state, run); });
    return py::make_tuple(result.log_likelihood, to_array(std::move(result.expected)));
  });
  module.def("risk_set_means", [](const Array<double>& time, const Array<bool>& event,
                                  const Array<double>& predictor, bool efron,
                                  const Array<double>& x, int n_threads) {
    require(x.ndim() == 2 && x.shape(1) > 0, "x must be a matrix with at least one column.");
    const CoxState state{span_of(time), span_of(event), span_of(predictor), efron};
    const auto values = span_of(x);
    const Index n_cols = x.shape(1);
    auto means = run_without_gil(
        n_threads, static_cast<double>(x.size()),
        [&](const RunContext& run) { return risk_set_means(state, values, n_cols, run); });
    const Index n_events = std::ssize(means) / n_cols;
    return to_array(std::move(means), {n_events, n_cols});
  });
}

}  // namespace survrelief
