#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/ops/op_def.h"

namespace costd {

// The data of each of a node's inputs; null for one that is left out.
using NodeInputs = std::vector<const Tensor*>;
// Computes one typed node on the host.
using Evaluator =
    std::function<std::vector<Tensor>(const Program&, const Node&, const NodeInputs&)>;

enum class Decision : uint8_t { kShape, kBranch };

// Answers for what depends on data that the emitter does not know.
class Oracle {
 public:
  virtual ~Oracle() = default;
  virtual Tensor Decide(ValueId id, Decision decision) = 0;
  // What stands for the first `count` entries of `padded` along `axis`.
  virtual ValueId Trim(ValueId padded, int64_t axis, ValueId count) = 0;
  // Called for each typed node, folded or not.
  virtual void Observe(const OpDef& /*def*/, const Node& /*node*/) {}
};

// For rewriting a program whose shapes are all known.
class NoDecisions final : public Oracle {
  Tensor Decide(ValueId id, Decision decision) override;
  ValueId Trim(ValueId padded, int64_t axis, ValueId count) override;
};

// Appends nodes to a typed program: checks each against its definition, expands it if it is
// composite, infers its outputs and counts its work. A small node whose inputs are constants is
// computed on the spot and not appended, which is how shape arithmetic disappears.
class Emitter {
 public:
  Emitter(Program& program, Evaluator evaluate, Oracle& oracle)
      : program_(program), evaluate_(std::move(evaluate)), oracle_(oracle) {}

  // `node.outputs` only says which outputs are wanted. Returns the values that hold them.
  ValueIds EmitWritten(Node node);
  // The pieces that follow are the backward pass of `forward`.
  void StartBackward(const Origin& forward);
  // The pieces that follow belong to that written node.
  void set_origin(Origin origin) { origin_ = std::move(origin); }
  // That op is then never expanded.
  void set_kept_op(std::string_view op) { kept_op_ = op; }
  // Of the written nodes that follow.
  void set_phase(Phase phase) { phase_ = phase; }
  Phase phase() const { return phase_; }
  const Origin& origin() const { return origin_; }
  // A piece of the written node that is being expanded.
  ValueIds EmitPiece(Node node);
  ValueId Sequence(std::string name, ValueIds items);

  // Tells the contents of a run-time value. Small nodes that read it are then computed too, but
  // stay in the program: a run does that work.
  void Know(ValueId id, const Tensor& data);
  const Tensor* Known(ValueId id) const;
  // The contents of a value, from the oracle if need be.
  Tensor Decide(ValueId id, Decision decision);
  // The run-time values that Decide was asked for.
  const ValueIds& decided() const { return decided_; }

  // A later update of the same variable takes the place of an earlier one.
  void Update(ValueId variable, ValueId value);
  const std::map<ValueId, ValueId>& updates() const { return updates_; }
  void MarkUnreached(ValueId gradient) { unreached_.insert(gradient); }
  bool IsUnreached(ValueId gradient) const { return unreached_.contains(gradient); }
  int64_t NextRandomKey(double seed);

  Program& program() { return program_; }
  Oracle& oracle() { return oracle_; }
  const Work& total_work() const { return total_work_; }

 private:
  void BindStaticInputs(const OpDef& def, Node& node);
  bool TryToFold(const OpDef& def, const Node& node);

  Program& program_;
  Evaluator evaluate_;
  Oracle& oracle_;
  Origin origin_;
  std::string_view kept_op_;
  bool counts_products_only_ = false;
  Work total_work_;
  std::unordered_map<ValueId, Tensor> known_;
  ValueIds decided_;
  Phase phase_ = Phase::kForward;
  std::map<ValueId, ValueId> updates_;
  std::set<ValueId> unreached_;
  // By written node, as each trip of a loop needs other numbers.
  std::map<std::string, int> random_keys_;
  int64_t folded_bytes_ = 0;
  int64_t sequence_items_ = 0;
};

}  // namespace costd
