#include "cost/engines/assemble.h"

#include "base/checked_math.h"
#include "base/work.h"
#include "cost/engines/memory.h"
#include "cost/records/messages.h"
#include "cost/report/report.h"
#include "runtime/exec/evaluate.h"

namespace costd {
namespace {

int64_t BytesOf(const KernelSpec& kernel) {
  int64_t bytes = 0;
  for (const std::optional<TensorSpec>& input : kernel.inputs)
    bytes = CheckedAdd(bytes, input ? input->type.bytes() : 0);
  for (const TensorSpec& output : kernel.outputs) bytes = CheckedAdd(bytes, output.type.bytes());
  return bytes;
}

void SetMemory(const v1::MemoryParts& parts, v1::CostReport& report) {
  int64_t rest = 0;
  for (const int64_t part : {parts.kv_cache_bytes(), parts.gradient_bytes(),
                             parts.activation_bytes(), parts.reserve_bytes()})
    rest = CheckedAdd(rest, part);
  v1::MemoryUse& memory = *report.mutable_memory();
  *memory.mutable_parts() = parts;
  memory.set_weight_bytes(CheckedAdd(parts.weight_bytes(), parts.optimizer_bytes()));
  memory.set_arena_bytes(rest);
  report.set_peak_bytes(CheckedAdd(memory.weight_bytes(), rest));
  if (!report.has_training()) return;
  v1::TrainingMemory& training = *report.mutable_training()->mutable_memory();
  training.set_parameter_bytes(parts.weight_bytes());
  training.set_gradient_bytes(parts.gradient_bytes());
  training.set_optimizer_state_bytes(parts.optimizer_bytes());
  // The cast copies of weights are saved too, and may be counted as weights.
  training.set_saved_activation_bytes(
      std::min(training.saved_activation_bytes(), parts.activation_bytes()));
}

// What is made of a quantised weight when it is loaded stays quantised. Where the device lacks a
// format's arithmetic, the weights are widened as they are read.
void SpreadFormats(const DeviceSpec& device, Program& program) {
  for (Value& value : program.values) {
    Format& format = value.storage.quantization.format;
    if (value.storage && !device.Computes(std::string(ArithmeticOf(format))))
      format = WeightsOnly(format);
  }
  for (const Node& node : program.setup) {
    if (node.HasInput(0))
      program.values[node.output()].storage = program.values[node.inputs[0]].storage;
  }
  for (Value& value : program.values) {
    if (value.base != kNoValue) value.storage = program.values[value.base].storage;
  }
}

}  // namespace

Lowering Assemble(const EngineJob& job, SpecializedProgram& typed, const Assembly& assembly) {
  Program& program = typed.program;
  std::erase_if(program.nodes, [&](const Node& node) { return !HasOutputElements(program, node); });
  SpreadFormats(job.device, program);
  std::vector<const Node*> nodes;
  for (const Node& node : program.nodes) nodes.push_back(&node);
  Lowering lowering{.dispatch_us = assembly.dispatch_us, .work = typed.work};
  v1::CostReport& report = lowering.report;
  AddOps(program, nodes, report);
  AddTensors({}, program, report);
  report.mutable_notices()->Assign(program.notices.begin(), program.notices.end());

  EngineMemory memory = MemoryOf(program, job.device, assembly.page_tokens,
                                 assembly.has_master_weights, assembly.frees_gradients);
  memory.parts.set_reserve_bytes(memory.parts.reserve_bytes() + assembly.workspace_bytes);
  SetMemory(memory.parts, report);
  for (size_t at = 0; v1::OpCost& op : *report.mutable_ops()) {
    Checkpoint();
    const Node& node = *nodes[at];
    const Launch& main = lowering.launches.emplace_back(assembly.launches(node)).at(0);
    op.set_live_bytes(memory.activations.bytes[at++]);
    // One that shares a kernel with others keeps its own shapes.
    if (main.kind == "optimizer") continue;
    if (main.kind == "cache write") op.set_bytes(BytesOf(main.kernel) / 2);
    op.clear_signature();
    SetSignature(TextOf(main.kernel), *op.mutable_signature());
  }
  return lowering;
}

}  // namespace costd
