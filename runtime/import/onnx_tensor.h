#pragma once

#include "runtime/ir/program.h"

namespace onnx {
class TensorProto;
}

namespace costd {

// Throws, by name, on a type that costd lacks.
DType RequireOnnxDType(int code);

// A constant with either its data or its location.
Value ReadOnnxTensor(const onnx::TensorProto& proto);

}  // namespace costd
