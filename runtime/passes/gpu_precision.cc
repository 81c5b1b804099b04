#include "runtime/ops/registry.h"
#include "runtime/ops/tf32.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/precision_rule.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

bool Multiplies(const Node& node) {
  return AffinityOf(node) == Affinity::kLowers || node.op == "FusedAttention";
}

// Libraries' products write their operands' type, and scatters add up in their result.
bool CanWriteHalves(const Node& node) {
  const OpDef& def = GetOp(node.op);
  const bool scatters = node.op.starts_with("Scatter") ||
                        (node.op.starts_with("Gather") && node.op.ends_with("Grad"));
  return !def.view && !def.optimizer && !Multiplies(node) && !scatters && node.op != "BitCast";
}

void AbsorbCast(Rewriter& graph, Node& cast) {
  if (cast.op != "Cast" || !IsHalf(graph.type(cast.output()).dtype)) return;
  const ValueId wide = cast.inputs[0];
  Node* producer = graph.Producer(wide);
  if (producer == nullptr || producer->outputs.size() > 1 || !CanWriteHalves(*producer) ||
      graph.type(wide).dtype != DType::kF32 || !graph.IsSelfContained({producer, &cast})) {
    return;
  }
  Node fused = *producer;
  fused.outputs = cast.outputs;
  graph.Replace({producer, &cast}, std::move(fused));
}

}  // namespace

void AbsorbCasts(Program& program, const PassOptions& options) {
  if (options.for_gpu) Rewriter::Apply(program, AbsorbCast);
}

void AllowTf32(Program& program, const PassOptions& options) {
  for (Node& node : program.nodes) {
    if (options.tf32 && Multiplies(node) && program.type(node.output()).dtype == DType::kF32)
      node.attrs.Set(kTf32Attribute, 1);
  }
}

}  // namespace costd
