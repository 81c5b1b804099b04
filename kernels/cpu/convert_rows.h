#pragma once

#include <cstdint>

#include "runtime/ir/dtype.h"

namespace costd::cpu {

// The type that arithmetic on `dtype` is done in: f32, f64, i64, u64 or bool.
DType ComputeType(DType dtype);

// Converts `length` elements, `stride` apart, into a dense row.
using ConvertRow = void (*)(const void* from, int64_t stride, void* to, int64_t length);

ConvertRow FindConvertRow(DType from, DType to);

}  // namespace costd::cpu
