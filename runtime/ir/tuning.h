#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace costd {

// Which of a transformer's weights a fine-tune trains. By default, all.
struct Tuning {
  // If not 0, only adapters of this rank train, on these modules or else on all in the layers.
  int64_t lora_rank = 0;
  std::vector<std::string> lora_targets;
  // The embeddings and so many of the first layers do not train.
  int64_t frozen_layers = 0;

  bool operator==(const Tuning&) const = default;
};

// What the names of an adapter's two matrices end in.
inline constexpr std::string_view kAdapterInput = ".lora_A";
inline constexpr std::string_view kAdapterOutput = ".lora_B";

}  // namespace costd
