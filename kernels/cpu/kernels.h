#pragma once

#include <memory>
#include <string>

#include "runtime/exec/backend.h"

namespace costd::cpu {

using KernelPtr = std::unique_ptr<Kernel>;

// A node and the program that holds its values.
struct NodeView {
  const Program& program;
  const Node& node;

  const Value& in(size_t index) const { return program.values[node.inputs[index]]; }
  const Value& out() const { return program.values[node.output()]; }
  const Attributes& attrs() const { return node.attrs; }
};

KernelPtr MakeConvolution(const NodeView& op);
KernelPtr MakeMatMul(const NodeView& op);
KernelPtr MakePool(const NodeView& op);
KernelPtr MakeBatchNorm(const NodeView& op);
KernelPtr MakeGroupNorm(const NodeView& op);
KernelPtr MakeRowNorm(const NodeView& op);
KernelPtr MakeSoftmax(const NodeView& op);

// Null when the op is not elementwise.
KernelPtr MakeElementwise(const NodeView& op);
// For a Reorder, and for a view that is being folded into a constant.
KernelPtr MakeCopy(const NodeView& op);
KernelPtr MakeConcat(const NodeView& op);
KernelPtr MakePad(const NodeView& op);
KernelPtr MakeGather(const NodeView& op);
KernelPtr MakeElementIndexing(const NodeView& op);
KernelPtr MakeTupleIndexing(const NodeView& op);
KernelPtr MakeReduction(const NodeView& op);
KernelPtr MakeArgExtremum(const NodeView& op);
KernelPtr MakeCumulative(const NodeView& op);
KernelPtr MakeLogSoftmax(const NodeView& op);
KernelPtr MakeRange(const NodeView& op);
KernelPtr MakeResize(const NodeView& op);

// A kernel whose state is all in a lambda, which is called with the kernel's buffers.
template <typename Body>
KernelPtr KernelFrom(std::string impl, Body body, int64_t scratch_bytes = 0) {
  class LambdaKernel final : public Kernel {
   public:
    LambdaKernel(std::string impl, Body body, int64_t scratch_bytes)
        : impl_(std::move(impl)), body_(std::move(body)), scratch_bytes_(scratch_bytes) {}
    std::string impl() const override { return impl_; }
    int64_t scratch_bytes() const override { return scratch_bytes_; }
    void Run() override { body_(buffers()); }

   private:
    std::string impl_;
    Body body_;
    int64_t scratch_bytes_;
  };
  return std::make_unique<LambdaKernel>(std::move(impl), std::move(body), scratch_bytes);
}

}  // namespace costd::cpu
