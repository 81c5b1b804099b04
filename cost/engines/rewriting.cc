#include "cost/engines/rewriting.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/work.h"
#include "runtime/exec/evaluate.h"
#include "runtime/ops/attention.h"
#include "runtime/passes/passes.h"

namespace costd {

SpecializedProgram TypeProgram(const EngineJob& job,
                               const std::function<void(Program&, Precision)>& rewrite_forward) {
  const auto rewrite = [&](Program& program) {
    ExpectWork({.bytes = kBytesPerTypedNode * std::ssize(program.nodes)});
    FuseLogSoftmax(program);
    // Gradients are taken of the variables as they are.
    if (!program.differentiated) WidenHalves(program);
    Precision precision = job.precision;
    for (Node& node : program.nodes) {
      if (IsHalf(node.precision) && !IsHalf(precision.dtype)) precision = {node.precision};
      node.precision = DType::kF32;
    }
    RemoveDeadCode(program);
    FoldConstants(program);
    rewrite_forward(program, precision);
  };
  SpecializedProgram typed =
      Specialize(job.source, job.inputs, job.machine, {kDotProductAttention, rewrite});
  RemoveDeadCode(typed.program);
  return typed;
}

Respelling::Respelling(Emitter& emitter, Node& node)
    : OpContext(emitter, node), whole_(emitter.program()) {}

ValueId Respelling::Mark(ValueId id, std::string_view mark) {
  if (!whole_.nodes.empty() && whole_.nodes.back().output() == id)
    whole_.nodes.back().attrs.Set(mark, 1);
  return id;
}

ValueId Respelling::WithoutLastInput() {
  Node& shorter = whole_.nodes.emplace_back(node());
  shorter.inputs.pop_back();
  shorter.outputs = {whole_.AddValue(shorter.name, output_type())};
  return shorter.output();
}

void Respell(Program& program, const Machine& machine,
             const std::function<ValueId(Respelling&)>& rule, std::string_view kept_op) {
  NoDecisions oracle;
  Emitter emitter(program, EvaluatorOn(machine.backend), oracle);
  emitter.set_kept_op(kept_op);
  std::unordered_map<ValueId, ValueId> replaced;
  const auto update = [&](ValueId& id) {
    if (const auto entry = replaced.find(id); entry != replaced.end()) id = entry->second;
  };
  for (Node& node : std::exchange(program.nodes, {})) {
    Checkpoint();
    std::ranges::for_each(node.inputs, update);
    const Origin* main = node.MainOrigin();
    emitter.set_origin(main != nullptr ? *main : Origin{node.name, node.op});
    const size_t before = program.nodes.size();
    Respelling op(emitter, node);
    const ValueId result = rule(op);
    if (result == kNoValue) {
      program.nodes.push_back(std::move(node));
      continue;
    }
    replaced[node.output()] = result;
    if (program.nodes.size() == before) continue;
    // The new nodes have counted their own work.
    for (Origin& origin : node.origins) origin.work = {};
    program.nodes.back().AddOrigins(node.origins);
  }
  for (ProgramOutput& output : program.outputs) update(output.value);
}

Node ServingNode(const Node& served, std::string op, std::string_view suffix, ValueId from,
                 ValueId to) {
  const Origin* main = served.MainOrigin();
  const std::string name = (main != nullptr ? main->name : served.name) + std::string(suffix);
  Node node{.name = name, .op = std::move(op), .inputs = {from}, .outputs = {to}};
  node.origins = {{.name = name, .op = node.op, .phase = PhaseOf(served)}};
  return node;
}

Phase PhaseOf(const Node& node) {
  return node.origins.empty() ? Phase::kForward : node.origins.back().phase;
}

}  // namespace costd
