#include "runtime/ir/dtype.h"

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace costd {
namespace {

struct DTypeFacts {
  DType dtype;
  std::string_view name;
  int64_t size;
  int64_t onnx_code;
};

// In the order of the enum.
constexpr std::array<DTypeFacts, 13> kFacts = {{
    {DType::kF32, "f32", 4, 1},
    {DType::kF64, "f64", 8, 11},
    {DType::kF16, "f16", 2, 10},
    {DType::kBF16, "bf16", 2, 16},
    {DType::kI8, "i8", 1, 3},
    {DType::kI16, "i16", 2, 5},
    {DType::kI32, "i32", 4, 6},
    {DType::kI64, "i64", 8, 7},
    {DType::kU8, "u8", 1, 2},
    {DType::kU16, "u16", 2, 4},
    {DType::kU32, "u32", 4, 12},
    {DType::kU64, "u64", 8, 13},
    {DType::kBool, "bool", 1, 9},
}};

const DTypeFacts& FactsOf(DType dtype) { return kFacts[static_cast<size_t>(dtype)]; }

}  // namespace

std::string_view Name(DType dtype) { return FactsOf(dtype).name; }
int64_t SizeOf(DType dtype) { return FactsOf(dtype).size; }
int64_t OnnxCode(DType dtype) { return FactsOf(dtype).onnx_code; }

DType ParseDType(std::string_view name) {
  const std::string lower = Lowercase(name);
  for (const DTypeFacts& facts : kFacts) {
    if (facts.name == lower) return facts.dtype;
  }
  std::vector<std::string> known;
  for (const DTypeFacts& facts : kFacts) known.emplace_back(facts.name);
  BadInput("unknown dtype '{}'; use one of {}", name, Join(known, ", "));
}

std::optional<DType> DTypeFromOnnx(int64_t code) {
  for (const DTypeFacts& facts : kFacts) {
    if (facts.onnx_code == code) return facts.dtype;
  }
  return std::nullopt;
}

DType RequireOnnxDType(int64_t code) {
  if (const std::optional<DType> dtype = DTypeFromOnnx(code)) return *dtype;
  static const std::map<int64_t, std::string> names = {{0, "UNDEFINED"},     {8, "STRING"},
                                                       {14, "COMPLEX64"},    {15, "COMPLEX128"},
                                                       {17, "FLOAT8E4M3FN"}, {18, "FLOAT8E4M3FNUZ"},
                                                       {19, "FLOAT8E5M2"},   {20, "FLOAT8E5M2FNUZ"},
                                                       {21, "UINT4"},        {22, "INT4"},
                                                       {23, "FLOAT4E2M1"},   {24, "FLOAT8E8M0"},
                                                       {25, "UINT2"},        {26, "INT2"}};
  BadInput("the data type {} is not supported",
           names.contains(code) ? names.at(code) : std::to_string(code));
}

}  // namespace costd
