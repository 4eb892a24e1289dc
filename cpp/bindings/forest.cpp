#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "forest/grow.hpp"
#include "forest/importance.hpp"
#include "forest/predict.hpp"
#include "forest/shapley.hpp"

namespace survrelief {
namespace {

using Ints = Array<std::int32_t>;
constexpr Index kNodeFields = sizeof(Node) / sizeof(std::int32_t);

/// The arrays of a forest, in the order of `ForestArrays`. A node is a row of four int32.
using ForestTuple = std::tuple<Ints, Array<std::int64_t>, Array<std::uint32_t>, Array<std::int64_t>,
                               Ints, Array<double>, Array<double>, Array<double>, Array<float>>;

ForestView forest_of(const ForestTuple& arrays) {
  const auto& [nodes, tree_start, level_sets, leaf_start, step_time, step_hazard, leaf_risk,
               step_competing, leaf_weight] = arrays;
  const auto fields = span_of(nodes);
  return {{reinterpret_cast<const Node*>(fields.data()), fields.size() / kNodeFields},
          span_of(tree_start),
          span_of(level_sets),
          span_of(leaf_start),
          span_of(step_time),
          span_of(step_hazard),
          span_of(leaf_risk),
          span_of(step_competing),
          span_of(leaf_weight)};
}

py::tuple to_tuple(Forest&& forest) {
  const Index n_nodes = std::ssize(forest.nodes);
  return py::make_tuple(
      to_array<std::int32_t>(std::move(forest.nodes), {n_nodes, kNodeFields}),
      to_array(std::move(forest.tree_start)), to_array(std::move(forest.level_sets)),
      to_array(std::move(forest.leaf_start)), to_array(std::move(forest.step_time)),
      to_array(std::move(forest.step_hazard)), to_array(std::move(forest.leaf_risk)),
      to_array(std::move(forest.step_competing)), to_array(std::move(forest.leaf_weight)));
}

double walk_steps(const ForestView& forest, const MatrixView& x, Index n_times = 0) {
  return static_cast<double>(x.n_rows) * static_cast<double>(30 * forest.n_trees() + n_times) +
         static_cast<double>(forest.nodes.size() + forest.step_time.size());
}

void bind_growing(py::module_& module) {
  py::class_<Resampler>(module, "Resampler")
      .def(py::init(
          [](Index n_rows, const Array<double>& weights, Index n_draws, std::uint64_t seed) {
            return Resampler(n_rows, span_of(weights), n_draws, seed);
          }))
      .def("tree_weights", [](const Resampler& resampler, Index tree) {
        return to_array(run_without_gil(
            1, 20.0 * static_cast<double>(resampler.n_rows()),
            [&](const RunContext& run) { return resampler.tree_weights(tree, run); }));
      });
  py::class_<ForestOptions>(module, "ForestOptions")
      .def(py::init<Index, Index, Index, Index, double, Index, Index, Index, std::uint64_t,
                    std::vector<std::int32_t>, std::vector<Index>>(),
           py::kw_only(), py::arg("n_estimators"), py::arg("min_samples_leaf"),
           py::arg("min_samples_split"), py::arg("min_deaths_leaf"),
           py::arg("min_weight_fraction_leaf"), py::arg("max_depth"), py::arg("max_leaf_nodes"),
           py::arg("n_cuts"), py::arg("seed"), py::arg("block_of_feature"),
           py::arg("max_features"));
  module.def("grow_forest", [](const py::array& x, const Ints& n_levels, const Ints& time_rank,
                               const Array<bool>& event, const Array<bool>& competing,
                               const Ints& entry_rank, const Resampler& resampler,
                               const ForestOptions& options, int n_threads) {
    const TrainingSet set{view_of(x),     span_of(n_levels),  span_of(time_rank),
                          span_of(event), span_of(competing), span_of(entry_rank)};
    const double steps =
        100.0 * static_cast<double>(x.size()) * static_cast<double>(options.n_estimators);
    return to_tuple(run_without_gil(n_threads, steps, [&](const RunContext& run) {
      return grow_forest(set, resampler, options, run);
    }));
  });
}

void bind_prediction(py::module_& module) {
  module.def("check_forest", [](const ForestTuple& arrays, Index n_features, Index n_times) {
    const ForestView forest = forest_of(arrays);
    run_without_gil(1, static_cast<double>(forest.nodes.size()), [&](const RunContext& run) {
      check_nodes(forest, n_features, run);
      check_steps(forest, n_times, run);
    });
  });
  module.def(
      "predict_mean", [](const ForestTuple& arrays, const py::array& x, const Resampler* out_of_bag,
                         const Array<double>& leaf_values, int n_threads) {
        const ForestView forest = forest_of(arrays);
        const Query query{view_of(x), out_of_bag};
        const auto values = span_of(leaf_values);
        return to_array(run_without_gil(
            n_threads, walk_steps(forest, query.x),
            [&](const RunContext& run) { return predict_mean(forest, query, values, run); }));
      });
  module.def("predict_curves", [](const ForestTuple& arrays, const py::array& x,
                                  const Resampler* out_of_bag, const std::string& kind,
                                  const Array<double>& event_times, const Array<double>& times,
                                  int n_threads) {
    const ForestView forest = forest_of(arrays);
    const Query query{view_of(x), out_of_bag};
    const Curve curve = kind == "survival"    ? Curve::survival
                        : kind == "incidence" ? Curve::incidence
                                              : Curve::cumulative_hazard;
    const auto steps = span_of(event_times), grid = span_of(times);
    return to_array(run_without_gil(n_threads, walk_steps(forest, query.x, times.size()),
                                    [&](const RunContext& run) {
                                      return predict_curves(forest, query, curve, steps, grid, run);
                                    }),
                    {query.x.n_rows, times.size()});
  });
  module.def("leaf_restricted_means", [](const ForestTuple& arrays,
                                         const Array<double>& event_times, double horizon,
                                         int n_threads) {
    const ForestView forest = forest_of(arrays);
    const auto times = span_of(event_times);
    return to_array(run_without_gil(
        n_threads, 3.0 * static_cast<double>(forest.step_time.size()),
        [&](const RunContext& run) { return leaf_restricted_means(forest, times, horizon, run); }));
  });
  module.def("shapley_values", [](const ForestTuple& arrays, const py::array& x, int n_threads) {
    const ForestView forest = forest_of(arrays);
    const MatrixView view = view_of(x);
    const double steps =
        10.0 * static_cast<double>(view.n_rows + 1) * static_cast<double>(forest.nodes.size());
    auto result = run_without_gil(
        n_threads, steps, [&](const RunContext& run) { return shapley_values(forest, view, run); });
    return py::make_tuple(to_array(std::move(result.values), {view.n_rows, view.n_cols}),
                          result.expected);
  });
  module.def("apply", [](const ForestTuple& arrays, const py::array& x, int n_threads) {
    const ForestView forest = forest_of(arrays);
    const MatrixView view = view_of(x);
    return to_array(
        run_without_gil(n_threads, walk_steps(forest, view),
                        [&](const RunContext& run) { return apply(forest, view, run); }),
        {view.n_rows, forest.n_trees()});
  });
  module.def(
      "permutation_importance",
      [](const ForestTuple& arrays, const py::array& x, const Array<double>& time,
         const Array<bool>& event, const Resampler& resampler,
         const std::vector<std::vector<std::int32_t>>& groups, std::uint64_t seed, int n_threads) {
        const ForestView forest = forest_of(arrays);
        const MatrixView view = view_of(x);
        const TrainingOutcomes outcomes{span_of(time), span_of(event)};
        const double steps = walk_steps(forest, view) * static_cast<double>(groups.size() + 1);
        auto result = run_without_gil(n_threads, steps, [&](const RunContext& run) {
          return permutation_importance(forest, view, outcomes, resampler, groups, seed, run);
        });
        return py::make_tuple(to_array(std::move(result.mean)), to_array(std::move(result.se)));
      });
}

}  // namespace

void bind_forest(py::module_& module) {
  bind_growing(module);
  bind_prediction(module);
}

}  // namespace survrelief
