#include "kernels/cpu/variants.h"

#include <algorithm>

#include "kernels/cpu/tiled/plane.h"
#include "kernels/cpu/tiled/tiled.h"

namespace costd::cpu {
namespace {

KernelPtr MakeTiled(const NodeView& op) {
  if (KernelPtr product = MakeTiledProduct(op)) return product;
  if (op.node.op == "ConvTranspose") return MakeTiledUpsampling(op);
  if (op.node.op != "Conv") return nullptr;
  KernelPtr depthwise = MakeDepthwise(op);
  return depthwise ? std::move(depthwise) : MakeTiledConvolution(op);
}

// A strided 3x3 depthwise window does little with each input, and oneDNN streams a large one
// about twice as fast.
bool OneDnnStridesFaster(const NodeView& op) {
  constexpr int64_t kLargeImage = 780'000;
  if (!Plane::Describes(op)) return false;
  const Plane plane(op);
  return plane.groups > 1 && plane.taps() == 9 && plane.x.stride == 2 &&
         op.in(0).type.elements() > kLargeImage;
}

}  // namespace

std::vector<std::string> VariantNames(const NodeView& op) {
  const std::string& name = op.node.op;
  if ((name != "Conv" && name != "ConvTranspose" && name != "MatMul") || !MakeTiled(op)) return {};
  std::vector<std::string> names = {"tiled", "onednn"};
  if (name == "Conv" && OneDnnStridesFaster(op)) std::swap(names[0], names[1]);
  if (name == "Conv" && MakeWinograd(op, 2)) {
    names.insert(names.end(), {"winograd2", "winograd4"});
    if (const int64_t tile = LikeliestWinogradTile(op); tile > 0)
      std::swap(names[0], names[tile == 2 ? 2 : 3]);
  }
  return names;
}

KernelPtr MakeNamedVariant(const NodeView& op, std::string_view name) {
  if (name == "tiled") return MakeTiled(op);
  if (name == "onednn") return op.node.op == "MatMul" ? MakeMatMul(op) : MakeConvolution(op);
  if (name == "winograd2") return MakeWinograd(op, 2);
  if (name == "winograd4") return MakeWinograd(op, 4);
  return nullptr;
}

KernelPtr MakeLikeliestVariant(const NodeView& op) {
  const std::vector<std::string> names = VariantNames(op);
  return MakeNamedVariant(op, names.empty() ? "onednn" : names[0]);
}

}  // namespace costd::cpu
