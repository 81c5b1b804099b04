#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// What a profiler needs of a device that works through a queue.
namespace costd {

// A kernel, copy or memset. Its times are on std::chrono::steady_clock, or 0 if unknown.
struct Activity {
  std::string name;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  // Names the host's call that queued it.
  uint32_t correlation = 0;
};

// In no order.
struct ActivityLog {
  struct Tag {
    uint32_t correlation = 0;
    uint64_t tag = 0;
  };

  std::vector<Activity> activities;
  std::vector<Tag> tags;
  int64_t dropped = 0;
};

// Traces for as long as it lives.
class Tracer {
 public:
  virtual ~Tracer() = default;

  // Calls in between get this tag.
  virtual void Push(uint64_t tag) = 0;
  virtual void Pop() = 0;
  // What happened since the last call. The stream must be idle.
  virtual ActivityLog Collect() = 0;
};

struct ClockState {
  int mhz = 0;
  // What holds the clock back now.
  std::vector<std::string> limits;
  // By heat or by the hardware's brake. A power cap is how a busy GPU always runs, and is not this.
  bool throttled = false;
  int other_processes = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;

  virtual void Synchronize() = 0;
  // Records what `enqueue` queues, and gives a function that queues it all again. If that cannot be
  // done it throws, and the stream stays usable.
  virtual std::function<void()> Capture(const std::function<void()>& enqueue) = 0;
  // Queues a reading of the device's clock, under that number.
  virtual void Mark(size_t number) = 0;
  // After Synchronize.
  virtual double MicrosecondsBetween(size_t first_mark, size_t second_mark) = 0;
  // Keeps the device busy, so that the host can get ahead.
  virtual void Hold(double microseconds) = 0;
  virtual void FlushCache() = 0;
  // Throws, with the reason, where tracing is refused or another tool has it.
  virtual std::unique_ptr<Tracer> Trace() = 0;
  virtual std::optional<ClockState> ReadClock() = 0;
  // Of the device's memory, by all processes.
  virtual int64_t UsedBytes() = 0;
};

}  // namespace costd
