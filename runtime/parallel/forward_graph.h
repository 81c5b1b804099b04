#pragma once

#include <vector>

#include "runtime/compile/specialize.h"

namespace costd::parallel {

// A training step up to its loss, which is its one output. Its frozen weights are parameters too.
Program WithoutBackwardPass(const Program& step);

// What a value depends on.
enum class Role : uint8_t { kConstant = 0, kData = 1, kWeight = 2, kActivation = kData | kWeight };

// The typed forward pass of one micro-batch, on one device.
class ForwardGraph {
 public:
  // `forward` is from WithoutBackwardPass. Attention stays one op, and `recognize` may make single
  // ops of what an exporter has spelt out.
  ForwardGraph(const Program& forward, const std::vector<BoundInput>& inputs,
               const Machine& machine, const std::function<void(Program&)>& recognize = {});
  explicit ForwardGraph(Program typed);
  ForwardGraph(const ForwardGraph&) = delete;
  ForwardGraph& operator=(const ForwardGraph&) = delete;
  ~ForwardGraph() = default;

  const Program& program() const { return program_; }
  const std::vector<Node>& nodes() const { return program_.nodes; }
  const Shape& shape(ValueId id) const { return program_.type(id).shape; }
  ValueId loss() const { return program_.outputs[0].value; }
  const Work& work() const { return work_; }

  Role RoleOf(ValueId id) const { return id == kNoValue ? Role::kConstant : roles_[id]; }
  Role RoleOf(const Node& node) const { return roles_[node.output()]; }
  bool IsActivation(ValueId id) const { return RoleOf(id) == Role::kActivation; }
  // Whether it depends on a parameter that is not frozen.
  bool HasGradient(ValueId id) const { return id != kNoValue && has_gradient_[id]; }
  // Whether it takes the rows of a table that the inputs name.
  bool LooksUp(const Node& node) const;
  // Null for an input, a parameter or stored data. A constant's is a set-up node.
  const Node* Producer(ValueId id) const { return producers_[id]; }
  size_t IndexOf(const Node& node) const { return &node - nodes().data(); }
  // The index of the last node that reads it. The loss is read after all.
  size_t LastUse(ValueId id) const { return last_uses_[id]; }

 private:
  void Index();

  Program program_;
  Work work_;
  std::vector<Role> roles_;
  std::vector<bool> has_gradient_;
  std::vector<const Node*> producers_;
  std::vector<size_t> last_uses_;
};

// These are of a typed node. Its origin comes without work.
Origin OriginOf(const Node& node);
int64_t MacsOf(const Node& node);

}  // namespace costd::parallel
