#include "kernels/cuda/cuda_backend.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/text.h"
#include "kernels/cuda/plan/planners.h"
#include "runtime/exec/seed.h"

namespace costd::cuda {
namespace {

using PreparedCalls = std::vector<std::shared_ptr<Prepared>>;

class PlannedKernel final : public Kernel {
 public:
  PlannedKernel(Gpu* gpu, Plan plan, PreparedCalls calls)
      : gpu_(gpu), plan_(std::move(plan)), calls_(std::move(calls)) {}

  std::string impl() const override { return plan_.Name(); }

  // The workspace comes after the plan's own tensors.
  int64_t scratch_bytes() const override {
    int64_t workspace = 0;
    for (const auto& call : calls_) workspace = std::max(workspace, call->workspace_bytes());
    return CheckedAdd(plan_.scratch_bytes(), workspace);
  }

  bool CanOverwrite(size_t /*input*/) const override { return plan_.works_in_place; }

  void Bind(KernelBuffers bound) override {
    Kernel::Bind(std::move(bound));
    for (const Tensor& table : plan_.tables()) {
      tables_.push_back(gpu_->Allocate(table.type().bytes()));
      gpu_->Upload(table.data(), table.type().bytes(), tables_.back().get());
    }
    for (const Plan::Launch& launch : plan_.launches()) {
      std::ranges::transform(launch.places, arguments_.emplace_back().operands.begin(),
                             [&](const Place& place) { return AddressOf(place); });
    }
  }

  void Run() override {
    for (size_t i = 0; i < calls_.size(); ++i) {
      if (plan_.random_key)
        arguments_[i].seed = SeedOfRun(*plan_.random_key, *buffers().run_number);
      calls_[i]->Enqueue(arguments_[i], buffers().scratch + plan_.scratch_bytes());
    }
  }

 private:
  std::byte* AddressOf(const Place& place) const {
    switch (place.kind) {
      case Place::Kind::kInput:
        return const_cast<std::byte*>(buffers().inputs[place.index]) + place.offset;
      case Place::Kind::kOutput:
        return buffers().outputs[place.index] + place.offset;
      case Place::Kind::kScratch:
        return buffers().scratch + place.offset;
      case Place::Kind::kTable:
        return tables_[place.index].get() + place.offset;
      case Place::Kind::kNone:
        break;
    }
    return nullptr;
  }

  Gpu* gpu_;
  Plan plan_;
  PreparedCalls calls_;
  std::vector<std::shared_ptr<std::byte>> tables_;
  std::vector<Arguments> arguments_;
};

std::optional<PreparedCalls> PrepareAll(Gpu& gpu, const Plan& plan) {
  PreparedCalls calls;
  for (const Plan::Launch& launch : plan.launches()) {
    if (calls.emplace_back(gpu.Prepare(launch.call)) == nullptr) return std::nullopt;
  }
  return calls;
}

}  // namespace

std::unique_ptr<Kernel> CudaBackend::MakeKernel(const Program& program, const Node& node) {
  for (Plan& plan : PlansFor({program, node})) {
    if (auto calls = gpu_ != nullptr ? PrepareAll(*gpu_, plan) : PreparedCalls())
      return std::make_unique<PlannedKernel>(gpu_, std::move(plan), std::move(*calls));
  }
  std::vector<std::string> types;
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) types.push_back(ToString(program.type(input)));
  }
  BadInput("no GPU kernel supports {} on {}; use --device cpu", node.op, Join(types, ", "));
}

std::set<DType> CudaBackend::NativeHalves() const {
  if (gpu_ != nullptr && gpu_->facts().capability < kAmpere) return {DType::kF16};
  return {DType::kF16, DType::kBF16};
}

Gpu& CudaBackend::gpu() {
  if (gpu_ == nullptr) Fail(ErrorKind::kInternal, "a program that is only planned cannot run");
  return *gpu_;
}

}  // namespace costd::cuda
