#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "ranks/rank_scores.hpp"

namespace survrelief {

void bind_ranks(py::module_& module) {
  module.attr("n_knots") = kKnots;
  module.def("rank_scores", [](const py::array& x, const Array<float>& knots,
                               const Array<float>& scores, int n_threads) {
    const MatrixView view = view_of(x);
    const auto own_knots = span_of(knots);
    const auto own_scores = span_of(scores);
    auto result = run_without_gil(
        n_threads, 4.0 * static_cast<double>(x.size()),
        [&](const RunContext& run) { return rank_scores(view, own_knots, own_scores, run); });
    return to_array(std::move(result), {view.n_rows, view.n_cols});
  });
}

}  // namespace survrelief
