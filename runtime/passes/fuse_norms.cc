#include <algorithm>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

// The first axis of a mean over the trailing dims that keeps them.
std::optional<int64_t> TrailingMeanAxis(const Rewriter& graph, const Node* mean) {
  if (mean == nullptr) return std::nullopt;
  const Ints axes = mean->attrs.IntList("axes");
  const int64_t rank = graph.type(mean->inputs[0]).rank();
  if (graph.type(mean->output()).rank() != rank || axes[0] + std::ssize(axes) != rank) {
    return std::nullopt;
  }
  return axes[0];
}

bool IsSquare(const Node* node) {
  return node != nullptr && ((node->op == "Pow" && node->attrs.Float("exponent", 0) == 2) ||
                             (node->op == "Mul" && node->inputs[0] == node->inputs[1]));
}

// Follows sqrt(...) to the node that divides `x` by it, directly or through its reciprocal.
bool MatchDivision(const Rewriter& graph, const Node& sqrt, ValueId x, Nodes& matched) {
  Node* user = graph.SoleUser(sqrt.output());
  if (user == nullptr) return false;
  matched.push_back(user);
  if (user->op == "Div" && user->inputs == ValueIds{x, sqrt.output()}) return true;
  if (user->op != "Reciprocal" && (user->op != "Div" || graph.Scalar(user->inputs[0]) != 1.0)) {
    return false;
  }
  Node* product = graph.SoleUser(user->output(), "Mul");
  matched.push_back(product);
  return product != nullptr && OtherInput(*product, user->output()) == x;
}

// If `op` with a constant of one row comes next, takes that node in and returns the constant.
ValueId MatchRowParameter(Rewriter& graph, std::string_view op, const Shape& row, Nodes& matched) {
  const ValueId x = matched.back()->output();
  Node* user = graph.SoleUser(x, op);
  if (user == nullptr || graph.type(user->output()) != graph.type(x)) return kNoValue;
  const ValueId parameter = OtherInput(*user, x);
  const Shape& shape = graph.type(parameter).shape;
  if (!graph.IsConstant(parameter) || Product(shape) != Product(row) || shape.size() < row.size() ||
      !std::equal(row.rbegin(), row.rend(), shape.rbegin())) {
    return kNoValue;
  }
  matched.push_back(user);
  return graph.DeriveReshaped(parameter, row);
}

// x / sqrt(mean(x^2) + epsilon) is an RMS norm, and a layer norm of y if x is y - mean(y).
void FuseAroundRoot(Rewriter& graph, Node& sqrt) {
  if (sqrt.op != "Sqrt" || graph.type(sqrt.output()).dtype != DType::kF32) return;
  Node* sum = graph.Producer(sqrt.inputs[0], "Add");
  if (sum == nullptr) return;
  const size_t epsilon_at = graph.Scalar(sum->inputs[1]) ? 1 : 0;
  const std::optional<double> epsilon = graph.Scalar(sum->inputs[epsilon_at]);
  Node* variance = graph.Producer(sum->inputs[1 - epsilon_at], "ReduceMean");
  const std::optional<int64_t> axis = TrailingMeanAxis(graph, variance);
  if (!epsilon || !axis) return;
  Node* square = graph.Producer(variance->inputs[0]);
  if (!IsSquare(square)) return;
  ValueId x = square->inputs[0];
  Nodes matched = {square, variance, sum, &sqrt};
  if (!MatchDivision(graph, sqrt, x, matched) || !graph.IsSelfContained(matched) ||
      graph.type(matched.back()->output()) != graph.type(x)) {
    return;
  }

  bool centred = false;
  if (Node* difference = graph.Producer(x, "Sub")) {
    Node* mean = graph.Producer(difference->inputs[1], "ReduceMean");
    Nodes wider = matched;
    wider.insert(wider.begin(), {mean, difference});
    centred = TrailingMeanAxis(graph, mean) == axis && mean->inputs[0] == difference->inputs[0] &&
              graph.IsSelfContained(wider);
    if (centred) {
      x = mean->inputs[0];
      matched = std::move(wider);
    }
  }

  const Shape row(graph.type(x).shape.begin() + *axis, graph.type(x).shape.end());
  const ValueId scale = MatchRowParameter(graph, "Mul", row, matched);
  const ValueId bias = centred ? MatchRowParameter(graph, "Add", row, matched) : kNoValue;
  graph.Replace(matched, {.op = centred ? "LayerNormalization" : "RMSNormalization",
                          .inputs = centred ? ValueIds{x, scale, bias} : ValueIds{x, scale},
                          .outputs = matched.back()->outputs,
                          .attrs = {{"axis", *axis}, {"epsilon", *epsilon}}});
}

}  // namespace

void FuseNorms(Program& program) { Rewriter::Apply(program, FuseAroundRoot); }

}  // namespace costd
