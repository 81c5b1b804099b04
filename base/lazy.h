#pragma once

#include <atomic>
#include <mutex>
#include <optional>

namespace costd {

// A value that the first thread to want it makes. If that throws, the next tries again.
// Thread-safe.
template <typename T>
class Lazy {
 public:
  template <typename Make>
  const T& Get(const Make& make) const {
    if (Peek() == nullptr) {
      const std::scoped_lock lock(mutex_);
      if (!value_) value_.emplace(make());
      ready_.store(true, std::memory_order_release);
    }
    return value_.value();
  }

  // Null until it is made.
  const T* Peek() const {
    return ready_.load(std::memory_order_acquire) ? &value_.value() : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::atomic<bool> ready_ = false;
  mutable std::optional<T> value_;
};

}  // namespace costd
