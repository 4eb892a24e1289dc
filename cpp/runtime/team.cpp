#include "runtime/team.hpp"

#include <exception>
#include <thread>
#include <vector>

namespace survrelief {

#ifdef _OPENMP

void run_as_team(int n_threads, const std::function<void()>& work) {
#pragma omp parallel num_threads(n_threads)
  work();
}

#else

// No thread outlives the call, so there is no pool for a forked child to wait on.
void run_as_team(int n_threads, const std::function<void()>& work) {
  std::vector<std::thread> helpers;
  try {
    for (int i = 1; i < n_threads; ++i) helpers.emplace_back(std::cref(work));
  } catch (const std::exception&) {
    // The system has no more threads to give, and those that started share the work.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

#endif

}  // namespace survrelief
