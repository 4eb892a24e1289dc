#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "relief/coded_relief.hpp"
#include "relief/irelief.hpp"
#include "relief/relieff.hpp"
#include "relief/surf.hpp"

namespace survrelief {

namespace {

template <class Outcome, class Weigh>
void bind_weights(py::module_& module, const char* name, Weigh weigh) {
  module.def(name, [weigh](const py::array& x, const Array<bool>& is_nominal,
                           const Array<Outcome>& outcome, const Array<std::int32_t>& targets,
                           Index n_neighbors, int n_threads) {
    const MatrixView view = view_of(x);
    const auto nominal = span_of(is_nominal);
    const auto y = span_of(outcome);
    const auto rows = span_of(targets);
    const double steps = static_cast<double>(view.n_rows) * static_cast<double>(view.n_cols + 20) *
                         static_cast<double>(targets.size() + 20);
    return to_array(run_without_gil(n_threads, steps, [&](const RunContext& run) {
      return weigh(view, nominal, y, rows, n_neighbors, run);
    }));
  });
}

void bind_surf(py::module_& module) {
  py::class_<SurfOptions>(module, "SurfOptions")
      .def(py::init<bool, bool, double, Index>(), py::kw_only(), py::arg("has_own_radius"),
           py::arg("uses_far"), py::arg("hit_tolerance"), py::arg("most_distances"));
  module.def("surf", [](const py::array& x, const Array<bool>& is_nominal,
                        const Array<double>& response, const SurfOptions& options, int n_threads) {
    const MatrixView view = view_of(x);
    const auto nominal = span_of(is_nominal);
    const auto y = span_of(response);
    const double steps =
        static_cast<double>(x.size() + 20 * view.n_rows) * static_cast<double>(view.n_rows);
    return to_array(run_without_gil(n_threads, steps, [&](const RunContext& run) {
      return surf(view, nominal, y, options, run);
    }));
  });
}

/// These jobs always count as long ones.
constexpr double kCodedSteps = 1e9;

template <class Outcome, class Weigh>
void bind_coded_weights(py::class_<CodedRows>& coded_rows, const char* name, Weigh weigh) {
  coded_rows.def(name, [weigh](const CodedRows& coded, const Array<std::int32_t>& rows,
                               const Array<Outcome>& outcome, Index n_neighbors, int n_threads) {
    const auto subset = span_of(rows);
    const auto y = span_of(outcome);
    return to_array(run_without_gil(n_threads, kCodedSteps, [&](const RunContext& run) {
      return weigh(coded, subset, y, n_neighbors, run);
    }));
  });
}

void bind_coded_rows(py::module_& module) {
  py::class_<CodedRows> coded_rows(module, "CodedRows");
  coded_rows.def(py::init([](const py::array& x, const Array<std::int32_t>& rows, int n_threads) {
    const MatrixView view = view_of(x);
    const auto subset = span_of(rows);
    return run_without_gil(n_threads, kCodedSteps,
                           [&](const RunContext& run) { return CodedRows(view, subset, run); });
  }));
  bind_coded_weights<std::int32_t>(coded_rows, "relieff", coded_relieff);
  bind_coded_weights<double>(coded_rows, "regression_relieff", coded_regression_relieff);
}

}  // namespace

void bind_relief(py::module_& module) {
  bind_surf(module);
  bind_coded_rows(module);
  py::class_<IReliefOptions>(module, "IReliefOptions")
      .def(py::init<double, double, Index, bool>(), py::kw_only(), py::arg("sigma"), py::arg("tol"),
           py::arg("max_iter"), py::arg("outlier_term"));
  module.def("irelief", [](const py::array& x, const Array<std::int32_t>& feature_of_column,
                           const Array<bool>& is_indicator, const Array<std::int32_t>& labels,
                           const Array<bool>& is_training, const IReliefOptions& options,
                           int n_threads) {
    const IReliefData data{view_of(x), span_of(feature_of_column), span_of(is_indicator),
                           span_of(labels), span_of(is_training)};
    const double steps = static_cast<double>(x.size() + 100) *
                         static_cast<double>(is_training.size()) *
                         static_cast<double>(options.max_iter);
    auto fits = run_without_gil(n_threads, steps,
                                [&](const RunContext& run) { return irelief(data, options, run); });
    const Index n_fits = std::ssize(fits.n_iter), n_features = std::ssize(fits.weights) / n_fits;
    return py::make_tuple(to_array(std::move(fits.weights), {n_fits, n_features}),
                          to_array(std::move(fits.n_iter)),
                          to_array<bool>(std::move(fits.converged)));
  });
  bind_weights<std::int32_t>(module, "relieff", relieff);
  bind_weights<double>(module, "regression_relieff", regression_relieff);
}

}  // namespace survrelief
