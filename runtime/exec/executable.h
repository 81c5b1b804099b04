#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/exec/arena_plan.h"
#include "runtime/exec/backend.h"
#include "runtime/exec/scope.h"
#include "runtime/exec/weight_files.h"
#include "runtime/exec/weight_plan.h"

namespace costd {

// Gives a node's kernel, or null to leave it to the back end.
using KernelPicker = std::function<std::unique_ptr<Kernel>(const Program&, const Node&)>;

// A program compiled for one back end. Construction makes the kernels and plans memory but takes
// little of it, so a caller can refuse what will not fit before Load. Not thread-safe.
class Executable {
 public:
  // `program` has been through the pass pipeline. `backend` must outlive this.
  Executable(Program program, Backend& backend, const KernelPicker& pick = {});

  const Program& program() const { return program_; }
  // Constants as the kernels hold them, and variables.
  int64_t weight_bytes() const { return weights_.bytes() + variable_bytes_; }
  // Those that a run reads or writes, and for each whether it reads it.
  const std::map<ValueId, bool>& variables() const { return variables_; }
  // Inputs, outputs, activations and scratch space.
  int64_t arena_bytes() const { return arena_bytes_; }
  // The most that the host holds at once, during Load or after it.
  int64_t RequiredBytes() const;

  // Allocates, packs the weights and writes the inputs, which runs then leave as they are.
  // Inputs that `given` lacks are seeded, and variables that `scope` lacks are added to it with
  // their first contents. The scope must outlive this.
  void Load(const WeightFiles& files, const std::map<std::string, Tensor>& given, Scope& scope);
  // After Load. An input that `given` lacks stays as it is.
  void WriteInputs(const std::map<std::string, Tensor>& given);

  size_t step_count() const { return steps_.size(); }
  const Node& node(size_t step) const { return *steps_[step].node; }
  std::string impl(size_t step) const { return steps_[step].kernel->impl(); }
  // What is in use of the arena meanwhile.
  int64_t live_bytes(size_t step) const { return steps_[step].live_bytes; }

  void Run();
  // Steps must run in order. On a GPU this only queues the step.
  void RunStep(size_t step);
  // With the arena, all the memory that a run touches.
  std::vector<std::span<const std::byte>> LastingMemory() const;
  std::span<const std::byte> Arena() const {
    return {arena_.get(), static_cast<size_t>(arena_bytes_)};
  }
  // Row-major. Valid until the next run.
  std::string_view OutputBytes(size_t index) const {
    return BytesOf(program_.outputs[index].value);
  }
  // Of an input, or of what the last step wrote. From a GPU, it is a copy.
  std::string_view BytesOf(ValueId id) const;

 private:
  struct Step {
    const Node* node = nullptr;
    std::unique_ptr<Kernel> kernel;
    // For each input that is a constant, or a view of one.
    std::map<size_t, int64_t> weight_offsets;
    int64_t scratch_offset = 0;
    int64_t live_bytes = 0;
  };

  void PlanActivations();
  ValueId OverwritableInput(const Step& step, const std::vector<Lifetime>& buffers) const;
  int64_t ViewOffset(ValueId id) const;
  void MapTables(const WeightFiles& files);
  void FindVariables();
  void LoadVariables(const WeightFiles& files, Scope& scope);
  std::byte* AddressOf(ValueId id) const;
  void BindKernels(const Scope& scope);

  Program program_;
  Backend& backend_;
  std::vector<Step> steps_;
  WeightPlan weights_;
  std::vector<int64_t> arena_offsets_;
  int64_t arena_bytes_ = 0;
  std::map<ValueId, bool> variables_;
  int64_t variable_bytes_ = 0;
  // For each variable, and each value that is written into one.
  std::map<ValueId, Tensor> in_scope_;
  std::shared_ptr<std::byte> weight_buffer_;
  std::shared_ptr<std::byte> arena_;
  // Constants of which only a few rows are ever read.
  std::map<ValueId, std::shared_ptr<const std::byte>> mapped_tables_;
  mutable std::map<ValueId, std::string> downloads_;
};

}  // namespace costd
