#pragma once

#include "runtime/ir/program.h"

namespace onnx {
class TensorProto;
}

namespace costd {

// A constant with either its data or its location.
Value ReadOnnxTensor(const onnx::TensorProto& proto);

}  // namespace costd
