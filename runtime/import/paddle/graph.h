#pragma once

#include "base/text.h"
#include "runtime/import/paddle/op_table.h"
#include "runtime/ir/program.h"

namespace costd::paddle {

// An op as either format has it. An operand or a result is a list of values: often one, maybe none.
struct WrittenOp {
  std::string name;
  std::string type;
  // As Paddle writes it: "/Net/Conv2D/".
  std::string scope;
  // Null for an op that costd lacks. Otherwise the operands and results follow its lists.
  const OpSpelling* spelling = nullptr;
  std::vector<ValueIds> operands;
  std::vector<ValueIds> results;
  // A dtype is ONNX's code.
  Attributes attrs;
};

// Builds the program for both of Paddle's formats.
class Graph {
 public:
  ValueId AddInput(const std::string& name, const DeclaredType& type, int64_t position);
  // All weights must be added, used or not: their order gives their places in the weight file.
  ValueId AddWeight(const std::string& name, const DeclaredType& type);
  ValueId AddResult(const std::string& name, std::optional<DeclaredType> type);
  void AddOp(const WrittenOp& op);
  void AddOutput(const std::string& name, ValueId value, int64_t position);
  Program Finish() &&;

 private:
  void PlaceOperands(const WrittenOp& op, Node& node);
  ValueId AsOneTensor(const ValueIds& list, const Node& reader);

  Program program_;
  UniqueNames node_names_;
  std::multimap<int64_t, ProgramInput> inputs_;
  std::multimap<int64_t, ProgramOutput> outputs_;
  std::map<std::string, ValueId> weights_;
};

// The entries of one of OpSpelling's lists.
std::vector<std::string> Words(std::string_view list);
// A negative size is unknown.
DeclaredType Declare(DType dtype, const Ints& sizes);

}  // namespace costd::paddle
