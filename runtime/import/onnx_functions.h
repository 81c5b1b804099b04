#pragma once

namespace onnx {
class ModelProto;
}

namespace costd {

// Replaces each call of a local function by its body, under the call's name as a scope. Unlike
// ONNX's own inliner it stops at our limits: a few small functions can stand for billions of nodes.
void InlineFunctions(onnx::ModelProto& model);

}  // namespace costd
