#pragma once

#include <functional>

#include "base/error.h"
#include "runtime/ops/emitter.h"

namespace costd {

// Thrown for a node that a gradient must pass through, and cannot.
class NoGradient : public Error {
 public:
  explicit NoGradient(const std::string& message) : Error(ErrorKind::kBadInput, message) {}
};

// Called after the backward pass of each written node, with the gradients that it gave.
using BackwardObserver = std::function<void(const Origin& forward, const ValueIds& gradients)>;

// A result and its gradient, which may be kNoValue for ones.
struct Cotangent {
  ValueId y;
  ValueId dy;
};

// Reverse-mode differentiation of the nodes that `emitter` has appended so far. Emits the gradient
// that `results` give each of `xs`, and returns them.
ValueIds Differentiate(Emitter& emitter, const std::vector<Cotangent>& results, const ValueIds& xs,
                       const BackwardObserver& observe);

}  // namespace costd
