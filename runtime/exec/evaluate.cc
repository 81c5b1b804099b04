#include "runtime/exec/evaluate.h"

#include <algorithm>

namespace costd {
namespace {

std::vector<Tensor> Evaluate(Backend& backend, const Program& program, const Node& node,
                             const NodeInputs& inputs) {
  std::vector<Tensor> outputs;
  KernelBuffers buffers;
  for (const ValueId output : node.outputs) {
    buffers.outputs.push_back(outputs.emplace_back(program.type(output)).data());
  }
  if (!HasOutputElements(program, node)) return outputs;

  const std::unique_ptr<Kernel> kernel = backend.MakeKernel(program, node);
  std::vector<Tensor> temporaries;
  const auto temporary = [&](int64_t bytes) {
    return temporaries.emplace_back(TensorType{DType::kU8, {bytes}}).data();
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    buffers.inputs.push_back(inputs[i] != nullptr ? inputs[i]->data() : nullptr);
    if (const std::optional<Packing> packing = kernel->packing(i)) {
      std::byte* packed = temporary(packing->bytes);
      kernel->Pack(i, buffers.inputs[i], packed);
      buffers.inputs[i] = packed;
    }
  }
  buffers.scratch = temporary(kernel->scratch_bytes());
  kernel->Bind(std::move(buffers));
  kernel->Run();
  return outputs;
}

}  // namespace

Evaluator EvaluatorOn(Backend& backend) {
  return [&backend](const Program& program, const Node& node, const NodeInputs& inputs) {
    return Evaluate(backend.host(), program, node, inputs);
  };
}

bool HasOutputElements(const Program& program, const Node& node) {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId id) { return program.type(id).elements() > 0; });
}

}  // namespace costd
