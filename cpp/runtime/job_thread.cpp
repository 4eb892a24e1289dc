#include "runtime/job_thread.hpp"

#ifndef _WIN32
#include <unistd.h>
#endif

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace survrelief {
namespace {

/// Differs between a forked child and its parent. Windows cannot fork.
int process_mark() {
#ifdef _WIN32
  return 0;
#else
  return getpid();
#endif
}

struct Mailbox {
  const int process = process_mark();
  std::mutex mutex;
  std::condition_variable arrival;
  std::function<void()> job;
  bool is_served = false;
};

void serve(const std::shared_ptr<Mailbox>& box) {
  constexpr std::chrono::milliseconds kLinger{100};
  std::unique_lock lock(box->mutex);
  while (box->arrival.wait_for(lock, kLinger, [&] { return box->job != nullptr; })) {
    const auto job = std::exchange(box->job, nullptr);
    lock.unlock();
    job();
    lock.lock();
  }
  box->is_served = false;
}

}  // namespace

void start_on_job_thread(std::function<void()> job) {
  thread_local std::shared_ptr<Mailbox> box;
  if (!box || box->process != process_mark()) box = std::make_shared<Mailbox>();
  const std::lock_guard lock(box->mutex);
  if (!box->is_served) std::thread(serve, box).detach();
  box->is_served = true;
  box->job = std::move(job);
  box->arrival.notify_one();
}

}  // namespace survrelief
