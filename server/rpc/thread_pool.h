#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace costd {

// It starts a thread whenever all are busy, up to a limit, so that a slow task holds up no other.
// Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(size_t most_threads) : most_threads_(most_threads) {}

  // The task must not throw. If this does, the task was not taken.
  void Run(std::function<void()> task);

 private:
  void Work(const std::stop_token& stop);

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace costd
