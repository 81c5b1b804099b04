#pragma once

#include <string_view>
#include <vector>

#include "runtime/ops/op_def.h"

namespace costd {

using OpDefs = std::vector<OpDef>;

// Null for an unknown op.
const OpDef* FindOp(std::string_view name);
const OpDef& GetOp(std::string_view name);
// Sorted by name.
const OpDefs& AllOps();

// What a typed node reads and writes, each tensor once.
int64_t BytesMoved(const Program& program, const Node& node);

// One for each file of definitions.
OpDefs ActivationOps();
OpDefs ArithmeticOps();
OpDefs AssemblyOps();
OpDefs AttentionOps();
OpDefs ControlFlowOps();
OpDefs ConvolutionOps();
OpDefs EinsumOps();
OpDefs GeneratorOps();
OpDefs IndexingOps();
OpDefs MatrixOps();
OpDefs NormalizationOps();
OpDefs PoolingOps();
OpDefs ReductionOps();
OpDefs ResizeOps();
OpDefs SequenceOps();
OpDefs ViewOps();

}  // namespace costd
