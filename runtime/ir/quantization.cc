#include "runtime/ir/quantization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/text.h"

namespace costd {
namespace {

struct FormatFacts {
  Quantization usual;
  std::string_view name;
  std::array<std::string_view, 5> spellings;
  std::string_view arithmetic;
};

constexpr int64_t kWhole = Quantization::kWholeSide;
// In the enum's order. int4 is AWQ's and GPTQ's: an f16 scale and a zero point for each 128 inputs.
constexpr auto kFormats = std::to_array<FormatFacts>({
    {{}, "", {}, ""},
    {{Format::kF32, 32}, "f32", {"fp32", "float32"}, ""},
    {{Format::kF16, 16}, "f16", {"fp16", "float16", "half"}, ""},
    {{Format::kBF16, 16}, "bf16", {"bfloat16"}, ""},
    {{Format::kFp8, 8, kWhole, kWhole, 32}, "fp8", {"f8", "float8", "fp8_e4m3", "fp8_e5m2"}, "f8"},
    {{Format::kFp8Block, 8, 128, 128, 32}, "fp8_block", {}, "f8"},
    {{Format::kW8A8, 8, kWhole, 1, 16}, "w8a8", {}, "i8"},
    {{Format::kNvfp4, 4, 16, 1, 8}, "nvfp4", {}, "f4"},
    {{Format::kInt8, 8, kWhole, 1, 16}, "int8", {"i8", "w8a16"}, ""},
    {{Format::kInt4, 4, 128, 1, 16 + 4}, "int4", {"i4", "w4a16", "awq", "gptq", "nf4"}, ""},
    {{Format::kMxfp4, 4, 32, 1, 8}, "mxfp4", {}, ""},
});

const FormatFacts& FactsOf(Format format) { return kFormats.at(static_cast<size_t>(format)); }

}  // namespace

std::string_view Name(Format format) { return FactsOf(format).name; }
std::string_view ArithmeticOf(Format format) { return FactsOf(format).arithmetic; }

std::optional<Format> FindFormat(std::string_view name) {
  const std::string lower = Lowercase(name);
  // The empty name is that of the first.
  const auto* facts = std::ranges::find_if(kFormats, [&](const FormatFacts& each) {
    return each.name == lower || std::ranges::count(each.spellings, lower) > 0;
  });
  return facts == kFormats.end() ? std::nullopt : std::optional(facts->usual.format);
}

Format ParseFormat(std::string_view name) {
  if (const std::optional<Format> format = FindFormat(name)) return *format;
  std::vector<std::string> names;
  for (const FormatFacts& each : kFormats) names.emplace_back(each.name);
  BadInput("'{}' is not a numeric format; use one of {}", name,
           Join({names.begin() + 1, names.end()}, ", "));
}

Format WeightsOnly(Format format) {
  if (ArithmeticOf(format).empty()) return format;
  return FactsOf(format).usual.bits == 4 ? Format::kInt4 : Format::kInt8;
}

Quantization Quantization::Of(Format format) { return FactsOf(format).usual; }

double Quantization::BitsPerWeight(int64_t inputs, int64_t outputs) const {
  const auto scales_per_element = [](int64_t side, int64_t step) {
    side = std::max<int64_t>(side, 1);
    return static_cast<double>(step == kWholeSide ? 1 : CeilDiv(side, step)) /
           static_cast<double>(side);
  };
  return bits + scale_bits * scales_per_element(inputs, group) *
                    scales_per_element(outputs, group_outputs);
}

Storage Storage::OfCache(Format format) {
  const Quantization usual = Quantization::Of(format);
  const bool has_groups = usual.group != kWhole && usual.group_outputs == 1;
  return {usual, has_groups ? usual.BitsPerWeight(usual.group, 1) : usual.bits};
}

int64_t Storage::BytesOf(int64_t elements) const {
  constexpr double kLargestBytes = 9e18;
  return std::llround(
      std::min(static_cast<double>(elements) * bits_per_element / 8, kLargestBytes));
}

}  // namespace costd
