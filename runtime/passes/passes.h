#pragma once

#include "runtime/ir/program.h"

// Each pass takes a specialised program and keeps what it computes. None reads a large weight, so
// a program gives the same kernels with or without its weight files.
namespace costd {

// Picks the range that each input and missing weight is seeded from, by how it is used: values
// stay finite, masks are ones, and indices spread over the table that they index.
void ChooseSeedRanges(Program& program);

// If a heavy op works on f16 or bf16, computes everything in f32 and converts at the edges.
void WidenHalves(Program& program);

// Moves nodes that read only constants to the set-up list.
void FoldConstants(Program& program);

void RemoveDeadCode(Program& program);

// Keeps one of several nodes that apply the same op to the same values.
void MergeDuplicates(Program& program);

// Runs a product of dequantised operands on the 8-bit integers themselves.
void FuseQuantized(Program& program);

// Recognises layer norm and RMS norm where they are spelt out.
void FuseNorms(Program& program);

// Recognises LogSoftmax where it is spelt out. Its kernel also keeps the digits of a result near 0.
void FuseLogSoftmax(Program& program);

// Recognises GELU (both forms), Swish and HardSwish, however their factors are grouped.
void FuseActivations(Program& program);

// Scales a convolution's weights and bias, in place of the batch norm after it.
void FoldBatchNorm(Program& program);

// Moves a bias, scale, activation, residual or gate into the kernel that makes its operand.
void FuseIntoProducers(Program& program);

// Gives every value its strides, turns re-indexing ops into views, and adds a Reorder where a
// kernel cannot read what it is given. Every node that is left is one kernel.
void ChooseLayouts(Program& program);

}  // namespace costd
