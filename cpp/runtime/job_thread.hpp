#pragma once

#include <functional>

namespace survrelief {

/// Starts `job`, which must not throw, on a thread that serves only the calling thread.
///
/// That thread lingers for a moment, so calls in quick succession share its OpenMP team: a new team
/// can spin for milliseconds before its threads are spread over the cores. A forked child gets a
/// new thread. It inherits libgomp's record of the old team but not its threads, and would wait for
/// them for ever.
void start_on_job_thread(std::function<void()> job);

}  // namespace survrelief
