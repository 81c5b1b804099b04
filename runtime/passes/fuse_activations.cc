// Each of these activations is x times a gate of x. Exporters group the factors in many ways, so
// the nodes around a gate are multiplied out into polynomials, and those are compared.

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

// Coefficients by (power of x, power of the gate's result).
using Polynomial = std::map<std::pair<int, int>, double>;

constexpr int kDeepestExpression = 6;

Polynomial Times(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [p, u] : a) {
    for (const auto& [q, v] : b) product[{p.first + q.first, p.second + q.second}] += u * v;
  }
  return product;
}

// Constants are often written to five or six digits.
bool Near(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); }

bool Matches(const std::optional<Polynomial>& found, const Polynomial& wanted) {
  return found && std::ranges::equal(*found, wanted, [](const auto& a, const auto& b) {
           return a.first == b.first && Near(a.second, b.second);
         });
}

class PolynomialReader {
 public:
  PolynomialReader(const Rewriter& graph, ValueId x, ValueId gate)
      : graph_(graph), x_(x), gate_(gate) {}

  const Nodes& visited() const { return visited_; }

  std::optional<Polynomial> Read(ValueId id, int depth = kDeepestExpression) {
    if (id == x_) return Polynomial{{{1, 0}, 1.0}};
    if (id == gate_) return Polynomial{{{0, 1}, 1.0}};
    if (const auto scalar = graph_.Scalar(id)) return Polynomial{{{0, 0}, *scalar}};
    Node* node = graph_.Producer(id);
    if (node == nullptr || depth == 0 || !IsArithmetic(*node)) return std::nullopt;
    visited_.push_back(node);
    std::optional<Polynomial> a = Read(node->inputs[0], depth - 1);
    if (!a) return std::nullopt;
    if (node->op == "Pow") {
      return node->attrs.Float("exponent") == 2 ? Times(*a, *a) : Times(*a, Times(*a, *a));
    }
    if (node->op == "Div") {
      return Times(*a, {{{0, 0}, 1 / graph_.Scalar(node->inputs[1]).value_or(NAN)}});
    }
    const std::optional<Polynomial> b = Read(node->inputs[1], depth - 1);
    if (!b) return std::nullopt;
    if (node->op == "Mul") return Times(*a, *b);
    for (const auto& [powers, coefficient] : *b) (*a)[powers] += coefficient;
    return a;
  }

  static bool IsArithmetic(const Node& node) {
    const double exponent = node.op == "Pow" ? node.attrs.Float("exponent", 0) : 0;
    return node.op == "Add" || node.op == "Mul" || node.op == "Div" || exponent == 2 ||
           exponent == 3;
  }

 private:
  const Rewriter& graph_;
  ValueId x_;
  ValueId gate_;
  Nodes visited_;
};

// The activation whose gate is `gate` of `argument`, and whose result is `result`.
std::optional<Node> Recognise(const Node& gate, const std::optional<Polynomial>& argument,
                              const std::optional<Polynomial>& result) {
  const Polynomial halves = {{{1, 0}, 0.5}, {{1, 1}, 0.5}};
  const Polynomial product = {{{1, 1}, 1.0}};
  if (gate.op == "Erf" && Matches(argument, {{{1, 0}, 1 / std::numbers::sqrt2}}) &&
      Matches(result, halves)) {
    return Node{.op = "Gelu", .attrs = {{"approximate", "none"}}};
  }
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (gate.op == "Tanh" && Matches(argument, {{{1, 0}, slope}, {{3, 0}, slope * 0.044715}}) &&
      Matches(result, halves)) {
    return Node{.op = "Gelu", .attrs = {{"approximate", "tanh"}}};
  }
  if (gate.op == "Clip" && gate.attrs.Float("min") == 0 && gate.attrs.Float("max") == 6 &&
      Matches(argument, {{{0, 0}, 3.0}, {{1, 0}, 1.0}}) && Matches(result, {{{1, 1}, 1.0 / 6}})) {
    return Node{.op = "HardSwish"};
  }
  if (!argument || argument->size() != 1 || !argument->contains({1, 0}) ||
      !Matches(result, product)) {
    return std::nullopt;
  }
  const double factor = argument->at({1, 0});
  if (gate.op == "Sigmoid") return Node{.op = "Swish", .attrs = {{"alpha", factor}}};
  if (gate.op == "HardSigmoid" && Near(factor * gate.attrs.Float("alpha"), 1.0 / 6) &&
      Near(gate.attrs.Float("beta"), 0.5)) {
    return Node{.op = "HardSwish"};
  }
  return std::nullopt;
}

bool TryToFuse(Rewriter& graph, Node& gate, ValueId x, const Node& root) {
  if (graph.type(root.output()) != graph.type(x)) return false;
  PolynomialReader reader(graph, x, gate.output());
  const std::optional<Polynomial> argument = reader.Read(gate.inputs[0]);
  std::optional<Node> fused = Recognise(gate, argument, reader.Read(root.output()));
  Nodes matched = reader.visited();
  matched.push_back(&gate);
  if (!fused || !graph.IsSelfContained(matched)) return false;
  fused->inputs = {x};
  fused->outputs = root.outputs;
  graph.Replace(matched, std::move(*fused));
  return true;
}

void FuseAroundGate(Rewriter& graph, Node& gate) {
  if (gate.op != "Erf" && gate.op != "Tanh" && gate.op != "Sigmoid" && gate.op != "HardSigmoid" &&
      gate.op != "Clip") {
    return;
  }
  // x is somewhere up from the gate, and the result is up to three nodes down.
  ValueId x = gate.inputs[0];
  for (int up = 0; up < kDeepestExpression; ++up) {
    const Node* root = &gate;
    for (int down = 0; down < 3; ++down) {
      root = graph.SoleUser(root->output());
      if (root == nullptr) break;
      if (TryToFuse(graph, gate, x, *root)) return;
    }
    const Node* step = graph.Producer(x);
    if (step == nullptr || !PolynomialReader::IsArithmetic(*step)) return;
    x = step->inputs[graph.IsConstant(step->inputs[0]) ? 1 : 0];
  }
}

}  // namespace

void FuseActivations(Program& program) { Rewriter::Apply(program, FuseAroundGate); }

}  // namespace costd
