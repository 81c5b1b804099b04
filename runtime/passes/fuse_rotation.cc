// Rotary embeddings, in both their spellings. Each is found from the Concat that joins two halves.

#include <algorithm>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

class RotationMatcher {
 public:
  RotationMatcher(Rewriter& graph, Node& concat)
      : graph_(graph), concat_(concat), type_(graph.type(concat.output())), matched_{&concat} {}

  // x * cos + concat(-second, first) * sin.
  void FuseIfSwapped() {
    const Node* negation = Take(graph_.Producer(concat_.inputs[0], "Neg"));
    const Node* by_sin = Take(graph_.SoleUser(concat_.output(), "Mul"));
    if (negation == nullptr || by_sin == nullptr || !IsHalfOfX(negation->inputs[0], 1) ||
        !IsHalfOfX(concat_.inputs[1], 0))
      return;
    const Node* sum = Take(graph_.SoleUser(by_sin->output(), "Add"));
    if (sum == nullptr) return;
    const Node* by_cos = Take(graph_.Producer(OtherInput(*sum, by_sin->output()), "Mul"));
    if (by_cos == nullptr || std::ranges::count(by_cos->inputs, x_) != 1) return;
    Fuse(OtherInput(*by_cos, x_), OtherInput(*by_sin, concat_.output()), type_.shape.back(), *sum);
  }

  // concat(first * cos - second * sin, first * sin + second * cos).
  void FuseIfMultipliedOut() {
    const Node* difference = Take(graph_.Producer(concat_.inputs[0], "Sub"));
    const Node* sum = Take(graph_.Producer(concat_.inputs[1], "Add"));
    if (difference == nullptr || sum == nullptr) return;
    const ValueId cos = FactorOf(difference->inputs[0], 0);
    const ValueId sin = FactorOf(difference->inputs[1], 1);
    if (cos == kNoValue || sin == kNoValue) return;
    const size_t first_at = FactorOf(sum->inputs[0], 0) == sin ? 0 : 1;
    if (FactorOf(sum->inputs[first_at], 0) == sin && FactorOf(sum->inputs[1 - first_at], 1) == cos)
      Fuse(cos, sin, type_.shape.back() / 2, concat_);
  }

 private:
  Node* Take(Node* node) {
    if (node != nullptr) matched_.push_back(node);
    return node;
  }

  // Whether it is that half of the last dim of x. The first that is found says what x is.
  bool IsHalfOfX(ValueId id, int64_t which) {
    Node* slice = graph_.Producer(id, "Slice");
    if (slice == nullptr || graph_.type(slice->inputs[0]) != type_ ||
        (x_ != kNoValue && slice->inputs[0] != x_))
      return false;
    Shape half = type_.shape;
    half.back() /= 2;
    Ints starts(half.size(), 0);
    starts.back() = which * half.back();
    if (graph_.type(id).shape != half || slice->attrs.IntList("starts") != starts ||
        slice->attrs.IntList("steps") != Ints(half.size(), 1)) {
      return false;
    }
    x_ = Take(slice)->inputs[0];
    return true;
  }

  // What that half is multiplied by to give `id`, or kNoValue.
  ValueId FactorOf(ValueId id, int64_t half) {
    Node* product = graph_.Producer(id, "Mul");
    for (size_t at = 0; product != nullptr && at < 2; ++at) {
      if (IsHalfOfX(product->inputs[at], half)) return Take(product)->inputs[1 - at];
    }
    return kNoValue;
  }

  void Fuse(ValueId cos, ValueId sin, int64_t table_width, const Node& last) {
    const auto is_table = [&](ValueId id) {
      const TensorType& table = graph_.type(id);
      return table.rank() > 0 && table.shape.back() == table_width &&
             std::ranges::count(matched_, graph_.Producer(id)) == 0;
    };
    if (is_table(cos) && is_table(sin) && graph_.type(last.output()) == type_ &&
        graph_.IsSelfContained(matched_))
      graph_.Replace(matched_,
                     {.op = "RotateHalves", .inputs = {x_, cos, sin}, .outputs = last.outputs});
  }

  Rewriter& graph_;
  Node& concat_;
  TensorType type_;
  Nodes matched_;
  ValueId x_ = kNoValue;
};

void FuseAroundConcat(Rewriter& graph, Node& concat) {
  if (concat.op != "Concat" || concat.inputs.size() != 2) return;
  const TensorType& type = graph.type(concat.output());
  if (type.dtype != DType::kF32 || concat.attrs.Int("axis") != type.rank() - 1 ||
      type.shape.back() % 2 != 0)
    return;
  if (graph.Producer(concat.inputs[0], "Neg") != nullptr) {
    RotationMatcher(graph, concat).FuseIfSwapped();
  } else {
    RotationMatcher(graph, concat).FuseIfMultipliedOut();
  }
}

}  // namespace

void FuseRotation(Program& program) { Rewriter::Apply(program, FuseAroundConcat); }

}  // namespace costd
