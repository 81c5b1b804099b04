#include "runtime/exec/weight_plan.h"

#include <algorithm>

#include "base/checked_math.h"
#include "runtime/exec/evaluate.h"

namespace costd {
namespace {

// Goes through loading in order: `load` for each constant that comes from outside, `compute` for
// each set-up node, and `release` for each constant after its last use.
template <typename Slots, typename Load, typename Compute, typename Release>
void WalkConstants(const Program& program, const Slots& slots, const Load& load,
                   const Compute& compute, const Release& release) {
  std::vector<int> uses_left(program.values.size());
  std::vector<bool> made(program.values.size());
  for (const Node& node : program.setup) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) ++uses_left[input];
    }
  }
  for (const Node& node : program.setup) {
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || made[input]) continue;
      made[input] = true;
      load(input);
    }
    compute(node);
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && --uses_left[input] == 0) release(input);
    }
    for (const ValueId output : node.outputs) {
      made[output] = true;
      if (uses_left[output] == 0) release(output);
    }
  }
  for (const auto& [id, formats] : slots) {
    if (made[id]) continue;
    load(id);
    release(id);
  }
}

}  // namespace

int64_t WeightPlan::Reserve(const Program& program, ValueId constant, const Kernel& kernel,
                            size_t input) {
  const std::optional<Packing> packing = kernel.packing(input);
  const auto [slot, is_new] = slots_[constant].try_emplace(
      packing ? packing->format : "", Slot{bytes_, packing ? &kernel : nullptr, input});
  if (is_new) {
    const int64_t bytes = packing ? packing->bytes : program.type(constant).bytes();
    bytes_ = CheckedAdd(bytes_, RoundUp(bytes, alignment_));
  }
  return slot->second.offset;
}

void WeightPlan::Forgo(ValueId constant) {
  slots_.at(constant).erase("");
  if (slots_.at(constant).empty()) slots_.erase(constant);
}

int64_t WeightPlan::TemporaryBytes(const Program& program) const {
  int64_t held = 0;
  int64_t most = 0;
  const auto hold = [&](ValueId id) {
    held = CheckedAdd(held, program.type(id).bytes());
    most = std::max(most, held);
  };
  WalkConstants(
      program, slots_, hold, [&](const Node& node) { std::ranges::for_each(node.outputs, hold); },
      [&](ValueId id) { held -= program.type(id).bytes(); });
  return most;
}

void WeightPlan::Fill(const Program& program, const WeightFiles& files, Backend& backend,
                      std::byte* buffer) const {
  const Evaluator evaluate = EvaluatorOn(backend);
  std::map<ValueId, Tensor> held;
  const auto load = [&](ValueId id) { held.emplace(id, files.Read(program.values[id])); };
  const auto compute = [&](const Node& node) {
    NodeInputs inputs;
    for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? nullptr : &held.at(id));
    const std::vector<Tensor> results = WithContext(
        [&] { return Describe(node); }, [&] { return evaluate(program, node, inputs); });
    for (size_t i = 0; i < results.size(); ++i) held.emplace(node.outputs[i], results[i]);
  };
  const auto store_and_release = [&](ValueId id) {
    const Tensor tensor = std::move(held.extract(id).mapped());
    if (!slots_.contains(id)) return;
    for (const auto& [format, slot] : slots_.at(id)) {
      if (slot.packer != nullptr) {
        slot.packer->Pack(slot.input, tensor.data(), buffer + slot.offset);
      } else {
        backend.Upload(tensor.data(), tensor.type().bytes(), buffer + slot.offset);
      }
    }
  };
  WalkConstants(program, slots_, load, compute, store_and_release);
}

}  // namespace costd
