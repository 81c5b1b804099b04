#include <random>

#include "base/hash.h"
#include "kernels/cpu/kernels.h"

namespace costd::cpu {

// Every run gives the same numbers, as a size that they decide is compiled in.
KernelPtr MakeRandom(const NodeView& op) {
  RequireF32(op);
  const uint64_t seed = std::stoull(ContentHash(op.node.name).substr(0, 16), nullptr, 16);
  const int64_t count = op.out().type.elements();
  const bool normal = op.attrs().Has("mean");
  const double start = op.attrs().Float(normal ? "mean" : "low");
  const double spread = normal ? op.attrs().Float("scale") : op.attrs().Float("high") - start;
  return KernelFrom("mt19937", [=](const KernelBuffers& buffers) {
    std::mt19937_64 generator(seed);
    std::normal_distribution<float> bell;
    std::uniform_real_distribution<float> flat;
    for (float& value : std::span(Out<float>(buffers), count)) {
      value = static_cast<float>(start + spread * (normal ? bell(generator) : flat(generator)));
    }
  });
}

}  // namespace costd::cpu
