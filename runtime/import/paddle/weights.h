#pragma once

#include <string_view>

#include "runtime/ir/program.h"

// A .pdiparams file is a run of records with no names, in the order of the weights' sorted names.
namespace costd::paddle {

// By Paddle's code for an element type.
std::optional<DType> DTypeFromCode(int64_t code);

// Gives a weight the location that it has if its record starts at `offset` and is of the usual
// form. Returns where the next record starts.
int64_t PlaceRecord(Value& weight, int64_t offset);

// Throws unless each record of the file matches its weight, and moves the weights' locations to
// where their records really are.
void MatchRecords(Program& program, std::string_view file);

}  // namespace costd::paddle
