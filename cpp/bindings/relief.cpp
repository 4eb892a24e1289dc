#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "relief/relieff.hpp"

namespace survrelief {

void bind_relief(py::module_& module) {
  module.def("relieff", [](const py::array& x, const Array<bool>& is_nominal,
                           const Array<std::int32_t>& labels, const Array<std::int32_t>& targets,
                           Index n_neighbors, int n_threads) {
    const MatrixView view = view_of(x);
    const double steps = static_cast<double>(view.n_rows) * static_cast<double>(view.n_cols + 20) *
                         static_cast<double>(targets.size() + 20);
    return to_array(run_without_gil(n_threads, steps,
                                    [&, nominal = span_of(is_nominal), classes = span_of(labels),
                                     rows = span_of(targets)](const RunContext& run) {
                                      return relieff(view, nominal, classes, rows, n_neighbors,
                                                     run);
                                    }));
  });
}

}  // namespace survrelief
