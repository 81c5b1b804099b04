#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/ops/op_def.h"

namespace costd {

// The data of each of a node's inputs; null for one that is left out.
using NodeInputs = std::vector<const Tensor*>;
// Computes one typed node on the host.
using Evaluator =
    std::function<std::vector<Tensor>(const Program&, const Node&, const NodeInputs&)>;

// Appends nodes to a typed program: checks each against its definition, expands it if it is
// composite, infers its outputs and counts its work. A small node whose inputs are known is
// computed on the spot and not appended, which is how shape arithmetic disappears.
class Emitter {
 public:
  Emitter(Program& program, Evaluator evaluate)
      : program_(program), evaluate_(std::move(evaluate)) {}

  // `node.outputs` only says which outputs are wanted. Returns the values that hold them.
  ValueIds EmitWritten(Node node);
  // A piece of the written node that is being expanded.
  ValueIds EmitPiece(Node node);

  Program& program() { return program_; }
  const Work& total_work() const { return total_work_; }

 private:
  void BindStaticInputs(const OpDef& def, Node& node) const;
  bool TryToFold(const OpDef& def, const Node& node);

  Program& program_;
  Evaluator evaluate_;
  Origin origin_;
  bool counts_products_only_ = false;
  Work total_work_;
};

}  // namespace costd
