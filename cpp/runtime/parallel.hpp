#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include "runtime/buffer.hpp"
#include "runtime/team.hpp"

namespace survrelief {

struct Cancelled : std::exception {
  const char* what() const noexcept override { return "cancelled"; }
};

/// How many threads a job may use, and whether its caller still wants the result.
struct RunContext {
  int n_threads;
  const std::atomic<bool>* cancelled;

  /// Tasks that can outlast a few milliseconds call this as they go.
  void check_cancelled() const {
    if (cancelled->load(std::memory_order_relaxed)) throw Cancelled();
  }

  /// The context for work nested inside a parallel task.
  RunContext serial() const { return {1, cancelled}; }
};

/// Runs `task(i)` for each i in [0, n_tasks), in any order, and rethrows the first exception.
/// Each task writes its own slot, so results do not depend on the number of threads.
template <class Task>
void parallel_for(const RunContext& run, Index n_tasks, const Task& task) {
  const int n_threads = static_cast<int>(std::min<Index>(run.n_threads, n_tasks));
  if (n_threads <= 1) {
    for (Index i = 0; i < n_tasks; ++i) {
      run.check_cancelled();
      task(i);
    }
    return;
  }
  std::exception_ptr failure;
  std::atomic<bool> failed{false};
  // On a cache line of its own, since every thread writes it and reads the variables beside it.
  struct alignas(64) {
    std::atomic<Index> task{0};
  } next;
  run_as_team(n_threads, [&] {
    try {
      for (Index i = next.task++; i < n_tasks && !failed; i = next.task++) {
        run.check_cancelled();
        task(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

/// Runs `task(begin, end)` over consecutive blocks of [0, n).
template <class Task>
void parallel_blocks(const RunContext& run, Index n, Index block, const Task& task) {
  parallel_for(run, ceil_div(n, block),
               [&](Index b) { task(b * block, std::min(n, (b + 1) * block)); });
}

}  // namespace survrelief
