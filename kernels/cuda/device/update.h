#pragma once

#include "kernels/cuda/device/functions.h"

// The optimizers. Each reads and writes a parameter and its states once.
namespace costd::cuda {

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Update& update, const Arguments& arguments) {
  if (GlobalIndex() >= update.count) return;
  const int64_t offset = GlobalIndex() * kWidth;
  const auto load = [&](int which) {
    return Load<float, kWidth>(arguments.operands[which], update.dtypes[which], offset);
  };
  const auto scalar = [&](int which) {
    return Load<float>(arguments.operands[which], update.dtypes[which], 0)[0];
  };
  const auto store = [&](int which, const Vector<float, kWidth>& values) {
    Store(arguments.operands[which], update.dtypes[which], offset, values);
  };
  const float rate = scalar(Update::kRate);
  auto parameters = load(Update::kParameter);
  auto gradients = load(Update::kGradient);
  if (update.kind == Update::Kind::kAdamW) {
    const float step = scalar(Update::kStep);
    const auto unbiased = [=](float share) { return -std::expm1(step * std::log1p(-share)); };
    const float correction = std::sqrt(unbiased(update.second_share));
    const float stride = rate * correction / unbiased(update.first_share);
    auto means = load(Update::kFirst);
    auto squares = load(Update::kSecond);
    ForEach<kWidth>([&](int i) {
      means[i] += (gradients[i] - means[i]) * update.first_share;
      squares[i] += (gradients[i] * gradients[i] - squares[i]) * update.second_share;
      parameters[i] = parameters[i] * (1 - rate * update.weight_decay) -
                      stride * means[i] / (std::sqrt(squares[i]) + update.epsilon * correction);
    });
    store(Update::kNewFirst, means);
    store(Update::kNewSecond, squares);
  } else {
    if (update.weight_decay != 0)
      ForEach<kWidth>([&](int i) { gradients[i] += update.weight_decay * parameters[i]; });
    if (update.kind == Update::Kind::kMomentum) {
      const float momentum = 1 - update.first_share;
      auto velocities = load(Update::kFirst);
      ForEach<kWidth>([&](int i) {
        velocities[i] = velocities[i] * momentum + gradients[i];
        gradients[i] = update.nesterov ? velocities[i] * momentum + gradients[i] : velocities[i];
      });
      store(Update::kNewFirst, velocities);
    }
    ForEach<kWidth>([&](int i) { parameters[i] -= rate * gradients[i]; });
  }
  store(Update::kNewParameter, parameters);
}

}  // namespace costd::cuda
