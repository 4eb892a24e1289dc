#pragma once

#include <functional>

namespace survrelief {

/// Runs `work`, which must not throw, once on each of up to `n_threads` threads, and waits for
/// them. The caller's thread is one. `work` must finish the job however few threads run it.
void run_as_team(int n_threads, const std::function<void()>& work);

}  // namespace survrelief
