#pragma once

#include <ankerl/unordered_dense.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace costd {

// Past its capacity, what was used least recently goes. Values should be cheap to copy.
// Thread-safe.
template <typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  std::optional<Value> Find(std::string_view key) {
    const std::scoped_lock lock(mutex_);
    const auto place = places_.find(key);
    if (place == places_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, place->second);
    return place->second->value;
  }

  // One that is larger than the whole cache is not kept.
  void Keep(std::string key, Value value, size_t value_bytes) {
    const size_t bytes = key.size() + value_bytes + sizeof(Entry) + kOverheadBytes;
    const std::scoped_lock lock(mutex_);
    if (const auto place = places_.find(key); place != places_.end()) Drop(place->second);
    if (bytes > capacity_bytes_) return;
    while (bytes_ + bytes > capacity_bytes_) Drop(std::prev(entries_.end()));
    entries_.push_front({std::move(key), std::move(value), bytes});
    places_.emplace(entries_.front().key, entries_.begin());
    bytes_ += bytes;
  }

  // Empties it when `epoch` is later than any before. Entries that can never be hit again would
  // otherwise lie scattered over the heap, and keep its pages from being handed back.
  void StartEpoch(int64_t epoch) {
    const std::scoped_lock lock(mutex_);
    if (epoch <= epoch_) return;
    epoch_ = epoch;
    places_ = {};
    entries_.clear();
    bytes_ = 0;
  }

 private:
  static constexpr size_t kOverheadBytes = 96;

  struct Entry {
    std::string key;
    Value value;
    size_t bytes;
  };
  using Place = typename std::list<Entry>::iterator;

  void Drop(Place place) {
    bytes_ -= place->bytes;
    places_.erase(std::string_view(place->key));
    entries_.erase(place);
  }

  const size_t capacity_bytes_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  int64_t epoch_ = 0;
  // The one used last comes first.
  std::list<Entry> entries_;
  ankerl::unordered_dense::map<std::string_view, Place> places_;
};

}  // namespace costd
