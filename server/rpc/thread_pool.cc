#include "server/rpc/thread_pool.h"

#include <utility>

namespace costd {

void ThreadPool::Run(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    if (tasks_.size() >= idle_ && threads_.size() < most_threads_)
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    tasks_.push_back(std::move(task));
  }
  has_task_.notify_one();
}

void ThreadPool::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    if (!has_task_.wait(lock, stop, [this] { return !tasks_.empty(); })) return;
    --idle_;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
  }
}

}  // namespace costd
