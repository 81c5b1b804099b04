#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

// With d = x - max(x), it is d - log(sum(exp(d))).
void FuseEndingIn(Rewriter& graph, Node& last) {
  if (last.op != "Sub") return;
  Node* shift = graph.Producer(last.inputs[0], "Sub");
  Node* log = graph.Producer(last.inputs[1], "Log");
  if (shift == nullptr || log == nullptr) return;
  const ValueId x = shift->inputs[0];
  Node* max = graph.Producer(shift->inputs[1], "ReduceMax");
  Node* sum = graph.Producer(log->inputs[0], "ReduceSum");
  if (max == nullptr || sum == nullptr || max->inputs[0] != x) return;
  Node* exp = graph.Producer(sum->inputs[0], "Exp");
  const Ints axes = max->attrs.IntList("axes");
  const TensorType& reduced = graph.type(max->output());
  if (exp == nullptr || exp->inputs[0] != shift->output() || axes.size() != 1 ||
      sum->attrs.IntList("axes") != axes || reduced.rank() != graph.type(x).rank() ||
      graph.type(sum->output()) != reduced) {
    return;
  }
  const Nodes matched = {max, shift, exp, sum, log, &last};
  if (!graph.IsSelfContained(matched)) return;
  graph.Replace(matched, {.name = last.name,
                          .op = "LogSoftmax",
                          .inputs = {x},
                          .outputs = last.outputs,
                          .attrs = {{"axis", axes[0]}}});
}

}  // namespace

void FuseLogSoftmax(Program& program) { Rewriter::Apply(program, FuseEndingIn); }

}  // namespace costd
