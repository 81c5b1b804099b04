#include "cost/training/frameworks.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/engines/version.h"

namespace costd::parallel {
namespace {

Framework Megatron() {
  return {.name = "megatron",
          .alias = "megatron-core",
          .format = "megatron",
          .code = LayerCode::kFused,
          .tensors = true,
          .pipelines = true,
          .interleaves = true,
          .sequences = true,
          .contexts = true,
          .experts = true,
          .zero_stages = {0, 1, 2, 3},
          .recomputations = {Recompute::kNone, Recompute::kSelective, Recompute::kFull},
          .predicts_later = true,
          .kept_logit_bytes = 2};
}

Framework Nemo() {
  Framework nemo = Megatron();
  nemo.name = nemo.alias = "nemo";
  nemo.parent = "megatron";
  nemo.gradient_bytes = nemo.reduced_bytes = 2;
  return nemo;
}

Framework LocalMegatron() {
  Framework local = Megatron();
  local.name = local.alias = "megatron-local";
  local.code = LayerCode::kEager;
  local.reduced_bytes = 2;
  return local;
}

// PyTorch 2.0 came out in March 2023, and a release has followed each quarter or so.
double YearOfPyTorch(Version version) {
  return version.major < 2 ? 2022.8 : std::max(2023.2, 2023.4 + 0.27 * version.minor);
}

// NVIDIA's containers are named as in 25.02, and torchtitan's states as in 2025-06.
std::optional<double> YearOfDate(const std::string& text) {
  const std::vector<std::string> parts = Split(text, text.find('-') == 4 ? '-' : '.');
  if (parts.size() < 2 || parts[1].size() < 2) return std::nullopt;
  const int64_t year = ParseInt(parts[0]).value_or(0) % 2000;
  const int64_t month = ParseInt(parts[1].substr(0, 2)).value_or(0);
  if (year < 20 || year > 99 || month < 1 || month > 12) return std::nullopt;
  return 2000 + static_cast<double>(year) + static_cast<double>(month - 1) / 12;
}

}  // namespace

std::span<const Framework> Frameworks() {
  static const std::vector<Framework> all = {
      Megatron(),
      Nemo(),
      {.name = "fsdp",
       .alias = "fsdp1",
       .hybrid = true,
       .zero_stages = {0, 2, 3},
       .overlap = true,
       .reduced_bytes = 2,
       .casts_on_gather = true},
      {.name = "fsdp2",
       .alias = "torchtitan",
       .format = "torchtitan",
       .tensors = true,
       .pipelines = true,
       .interleaves = true,
       .sequences = true,
       .contexts = true,
       .experts = true,
       .hybrid = true,
       .zero_stages = {1, 3},
       .recomputations = {Recompute::kNone, Recompute::kPerOp, Recompute::kFull},
       .overlap = true,
       .casts_on_gather = true,
       .kept_logit_bytes = 2,
       .working_logit_bytes = 4},
      {.name = "deepspeed",
       .alias = "deepspeed",
       .format = "deepspeed",
       .tensors = true,
       .pipelines = true,
       .zero_stages = {0, 1, 2, 3},
       .gradient_bytes = 2,
       .reduced_bytes = 2,
       .kept_logit_bytes = 2,
       .working_logit_bytes = 4},
      {.name = "nanotron",
       .alias = "nanotron",
       .code = LayerCode::kFused,
       .tensors = true,
       .pipelines = true,
       .sequences = true,
       .zero_stages = {0, 1},
       .balance = true,
       .exchanges_each_tensor = true,
       .kept_logit_bytes = 2,
       .working_logit_bytes = 2},
      {.name = "transformers",
       .alias = "pytorch",
       .code = LayerCode::kTransformers,
       .hybrid = true,
       .zero_stages = {0, 2, 3},
       .overlap = true,
       .frees_gradients = true,
       .casts_on_gather = true}};
  return all;
}

const Framework& FrameworkNamed(std::string_view name) {
  const std::string wanted = Lowercase(name);
  std::vector<std::string> names;
  for (const Framework& each : Frameworks()) {
    if (each.name == wanted || each.alias == wanted) return each;
    names.emplace_back(each.name);
  }
  BadInput("'{}' is not a training framework; use --engine {}", name, Join(names, ", "));
}

Release ReleaseOf(const Framework& framework, const std::string& version) {
  Release release{&framework, YearOfDate(version), version.empty()};
  const std::optional<Version> number =
      release.year || version.find('.') == std::string::npos ? std::nullopt : ParseVersion(version);
  if (framework.format == "megatron") {
    // Megatron-Core 0.8 came out in July 2024, and about five releases have followed each year.
    if (number && number->major == 0) release.year = 2024.5 + 0.2 * (number->minor - 8);
    if (release.year && *release.year < 2024) release.attention = AttentionKernel::kFlashAttention2;
    return release;
  }
  if (framework.name == "deepspeed" || framework.name == "nanotron") {
    release.year.reset();
    if (framework.name == "nanotron") release.attention = AttentionKernel::kFlashAttention2;
    return release;
  }
  // The others' attention is PyTorch's. torchtitan 0.1 came out in June 2025, and 0.2 in October.
  if (number)
    release.year = number->major == 0 ? 2025.1 + 0.35 * number->minor : YearOfPyTorch(*number);
  if (!release.year && framework.name == "fsdp") release.year = YearOfPyTorch({2, 0});
  if (release.year && *release.year < YearOfPyTorch({2, 11}))
    release.attention = *release.year < YearOfPyTorch({2, 2}) ? AttentionKernel::kFlashAttention1
                                                              : AttentionKernel::kFlashAttention2;
  return release;
}

const Framework* ImplementationOf(const Framework& framework, bool flash) {
  static const Framework local = LocalMegatron();
  return !flash && (framework.format == "megatron" || framework.name == "deepspeed") ? &local
                                                                                     : &framework;
}

}  // namespace costd::parallel
