#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <future>

#include "runtime/job_thread.hpp"
#include "runtime/parallel.hpp"
#include "simd/dispatch.hpp"

namespace survrelief {

inline bool ignores_ctrl_c() {
  const auto signal = pybind11::module_::import("signal");
  return signal.attr("getsignal")(signal.attr("SIGINT")).is(signal.attr("SIG_IGN"));
}

/// Runs `job(context)` with the interpreter free, and turns Ctrl-C into KeyboardInterrupt.
///
/// The job runs on another thread while this one polls for signals. A job of few `steps` (each
/// about a nanosecond) is over sooner than a team could start, so it runs here, on one thread.
/// So does a study worker's serial job: it ignores Ctrl-C, and another thread would allocate from a
/// heap of its own, with no use of what the worker has freed.
template <class Job>
auto run_without_gil(int n_threads, double steps, const Job& job) {
  namespace py = pybind11;
  constexpr double kInlineSteps = 1e6, kInlineSerialSteps = 2e7;
  constexpr int kMaxThreads = 1024;
  require(n_threads > 0, "At least one thread is needed.");
  select_kernels();
  std::atomic<bool> cancelled{false};
  if (steps < (n_threads == 1 ? kInlineSerialSteps : kInlineSteps) ||
      (n_threads == 1 && ignores_ctrl_c())) {
    const py::gil_scoped_release release;
    return job(RunContext{1, &cancelled});
  }
  using Result = decltype(job(std::declval<RunContext>()));
  const auto task = std::make_shared<std::packaged_task<Result()>>(
      [&] { return job(RunContext{std::min(n_threads, kMaxThreads), &cancelled}); });
  auto result = task->get_future();
  start_on_job_thread([task] { (*task)(); });
  while (true) {
    {
      const py::gil_scoped_release release;
      if (result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) break;
    }
    if (PyErr_CheckSignals() != 0) {
      cancelled = true;
      result.wait();
      throw py::error_already_set();
    }
  }
  return result.get();
}

}  // namespace survrelief
