#include "cost/engines/memory.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/checked_math.h"
#include "cost/engines/rewriting.h"
#include "cost/report/kv_cache.h"
#include "runtime/ir/folded_layers.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

std::string_view NameOf(const Node& node) {
  const Origin* main = node.MainOrigin();
  return main != nullptr ? main->name : node.name;
}

class MemoryCounter {
 public:
  MemoryCounter(const Program& program, bool has_master_weights)
      : program_(program),
        has_master_weights_(has_master_weights),
        counted_(program.values.size()),
        is_weight_(program.values.size()) {}

  EngineMemory Count(int64_t page_tokens, bool frees_gradients) && {
    CountStored();
    CountCastWeights();
    std::vector<bool> before = counted_;
    CountGradients();
    frees_gradients &= std::ranges::any_of(
        program_.nodes, [](const Node& node) { return GetOp(node.op).optimizer; });
    if (frees_gradients) counted_ = std::move(before);
    for (const ProgramInput& input : program_.inputs)
      counted_[input.value] = IsCacheInput(program_.values[input.value].name);
    for (const Node& node : program_.nodes) {
      if (node.attrs.Has(kCacheMark)) counted_[node.output()] = true;
    }
    for (const ProgramOutput& output : program_.outputs) {
      if (output.assigns != kNoValue) counted_[output.value] = true;
    }
    EngineMemory memory{.activations = LivenessOf(program_, counted_, /*unfolds=*/true)};
    memory.parts.set_weight_bytes(weights_);
    memory.parts.set_kv_cache_bytes(CacheBytesAfter(program_, page_tokens));
    memory.parts.set_gradient_bytes(gradients_);
    memory.parts.set_optimizer_bytes(optimizer_);
    const int64_t peak = memory.activations.peak_bytes - (frees_gradients ? gradients_ : 0);
    memory.parts.set_activation_bytes(CheckedAdd(std::max<int64_t>(peak, 0), cast_weights_));
    return memory;
  }

 private:
  void Add(ValueId id, std::string_view name, int64_t& part) {
    if (counted_[id]) return;
    counted_[id] = true;
    part = CheckedAdd(part, CheckedMul(StoredBytes(program_.values[id]), CopiesOf(program_, name)));
  }

  // As the checkpoint has them, so a tied head, or a mask that is computed, takes no more room.
  void CountStored() {
    std::vector<bool> is_read(program_.values.size());
    for (const auto* nodes : {&program_.nodes, &program_.setup}) {
      for (const Node& node : *nodes) {
        for (const ValueId id : node.inputs) {
          if (id != kNoValue) is_read[program_.Root(id)] = true;
        }
      }
    }
    for (ValueId id = 0; const Value& value : program_.values)
      is_weight_[id++] = value.constant || IsVariable(value);
    for (const Node& node : program_.setup) {
      for (const ValueId id : node.outputs) is_read[id] = false;
    }
    for (ValueId id = 0; id < std::ssize(is_read); ++id) {
      const Value& value = program_.values[id];
      if (!is_read[id] || !is_weight_[id] || value.role == WeightRole::kBuffer) continue;
      const bool is_master = has_master_weights_ && value.variable == Variable::kParameter;
      Add(id, value.name,
          is_master || value.variable == Variable::kOptimizerState ? optimizer_ : weights_);
    }
  }

  void CountCastWeights() {
    for (const Node& node : program_.nodes) {
      if (node.op == "Cast" && is_weight_[program_.Root(node.inputs[0])])
        Add(node.output(), NameOf(node), has_master_weights_ ? weights_ : cast_weights_);
    }
  }

  void CountGradients() {
    std::vector<const Node*> makers(program_.values.size());
    const auto add = [&](ValueId gradient) {
      const Node* maker = makers[program_.Root(gradient)];
      if (maker != nullptr && PhaseOf(*maker) == Phase::kBackward)
        Add(program_.Root(gradient), NameOf(*maker), gradients_);
    };
    for (const Node& node : program_.nodes) {
      for (const ValueId id : node.outputs) makers[id] = &node;
      if (GetOp(node.op).optimizer) add(node.inputs[1]);
    }
    for (const ProgramOutput& output : program_.outputs) {
      if (output.hidden) add(output.value);
    }
  }

  const Program& program_;
  bool has_master_weights_;
  // Those that are no activations.
  std::vector<bool> counted_;
  std::vector<bool> is_weight_;
  int64_t weights_ = 0;
  // Autocast keeps them until the step ends.
  int64_t cast_weights_ = 0;
  int64_t gradients_ = 0;
  int64_t optimizer_ = 0;
};

}  // namespace

double ReserveBytes(bool on_gpu, double activation_bytes) {
  return kAllocatorSlack * activation_bytes + (on_gpu ? kGpuContextBytes : 0);
}

Liveness LivenessOf(const Program& program, const std::vector<bool>& left_out, bool unfolds) {
  struct Buffer {
    size_t first = 0;
    size_t last = 0;
    // Empty for a value that takes no room here.
    std::string_view name;
    Phase phase = Phase::kForward;
  };
  const size_t end = program.nodes.size();
  std::vector<Buffer> buffers(program.values.size());
  // The last node of any layer, in each phase.
  std::array<size_t, 3> layers_end{};
  Phase phase = Phase::kForward;
  for (size_t at = 0; const Node& node : program.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) buffers[program.Root(id)].last = at;
    }
    // A cast or a copy may have no phase of its own.
    phase = std::max(phase, PhaseOf(node));
    for (const ValueId id : node.outputs) buffers[id] = {at, at, NameOf(node), phase};
    if (LayerOf(program, NameOf(node))) layers_end.at(static_cast<size_t>(phase)) = at;
    ++at;
  }
  for (const ProgramInput& input : program.inputs)
    buffers[input.value] = {0, end, program.values[input.value].name};
  for (const ProgramOutput& output : program.outputs) {
    // An engine with a cache of its own holds the keys and values there.
    if (left_out.empty() || !IsCacheOutput(output.name))
      buffers[program.Root(output.value)].last = end;
  }

  std::vector<int64_t> growth(end + 2);
  for (ValueId id = 0; id < std::ssize(buffers); ++id) {
    const Buffer& buffer = buffers[id];
    if (buffer.name.empty() || (!left_out.empty() && left_out[id])) continue;
    // What a layer only hands to the next is held once, however many layers there are.
    const bool piles_up = unfolds && buffer.last > layers_end.at(static_cast<size_t>(buffer.phase));
    const int64_t bytes =
        CheckedMul(program.type(id).bytes(), piles_up ? CopiesOf(program, buffer.name) : 1);
    growth[buffer.first] = CheckedAdd(growth[buffer.first], bytes);
    growth[buffer.last + 1] = CheckedAdd(growth[buffer.last + 1], -bytes);
  }
  Liveness liveness;
  int64_t live = 0;
  for (size_t at = 0; at < end; ++at) {
    liveness.bytes.push_back(live = CheckedAdd(live, growth[at]));
    // In the layers between, it lies between that of the first and the last of their kind.
    if (!unfolds || CopiesOf(program, NameOf(program.nodes[at])) == 1)
      liveness.peak_bytes = std::max(liveness.peak_bytes, live);
  }
  return liveness;
}

EngineMemory MemoryOf(const Program& program, const DeviceSpec& device, int64_t page_tokens,
                      bool has_master_weights, bool frees_gradients) {
  EngineMemory memory =
      MemoryCounter(program, has_master_weights).Count(page_tokens, frees_gradients);
  memory.parts.set_reserve_bytes(std::llround(
      ReserveBytes(!device.is_cpu, static_cast<double>(memory.parts.activation_bytes()))));
  return memory;
}

}  // namespace costd
