#pragma once

#include <map>
#include <string>

#include "runtime/exec/backend.h"
#include "runtime/exec/weight_files.h"

namespace costd {

// Lays out the constants that kernels read in one buffer, and later fills it.
class WeightPlan {
 public:
  explicit WeightPlan(int64_t alignment) : alignment_(alignment) {}

  // The offset at which `kernel` will find `constant`, its input number `input`. The kernel must
  // outlive the plan.
  int64_t Reserve(const Program& program, ValueId constant, const Kernel& kernel, size_t input);

  // Takes back a plain copy, for a constant that is read elsewhere. Its room is then never touched.
  void Forgo(ValueId constant);

  int64_t bytes() const { return bytes_; }
  // The most that Fill holds beside the buffer.
  int64_t TemporaryBytes(const Program& program) const;

  // Reads the weights, runs the set-up nodes and packs the results. Each plain tensor is let go
  // as soon as its last use is over.
  void Fill(const Program& program, const WeightFiles& files, Backend& backend,
            std::byte* buffer) const;

 private:
  struct Slot {
    int64_t offset = 0;
    // Null for a plain copy.
    const Kernel* packer = nullptr;
    size_t input = 0;
  };

  // By constant, then by packed format.
  std::map<ValueId, std::map<std::string, Slot>> slots_;
  int64_t alignment_;
  int64_t bytes_ = 0;
};

}  // namespace costd
