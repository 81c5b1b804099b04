#include "kernels/cuda/plan/plan.h"

#include <algorithm>
#include <limits>

#include "base/checked_math.h"
#include "base/text.h"

namespace costd::cuda {
namespace {

Region RegionOf(const Value& value, Place place) {
  return {value.type.dtype, value.type.shape, value.strides, place,
          value.offset * SizeOf(value.type.dtype)};
}

std::string NameOf(const Call& call) {
  if (const auto* own = std::get_if<OwnKernel>(&call)) {
    constexpr std::array kNames = {"map",         "reduce", "rows",     "scan",   "pool",
                                   "direct_conv", "index",  "resample", "update", "spin"};
    static_assert(kNames.size() == std::variant_size_v<OwnKernel>);
    return kNames[own->index()];
  }
  if (const auto* dnn = std::get_if<DnnCall>(&call)) {
    constexpr std::array kNames = {"conv",     "dgrad",      "wgrad",           "layer_norm",
                                   "rms_norm", "batch_norm", "batch_norm_grad", "attention"};
    return std::string("cudnn:") + kNames[static_cast<size_t>(dnn->kind)];
  }
  if (std::holds_alternative<Gemm>(call)) return "cublaslt";
  return std::holds_alternative<Clear>(call) ? "memset" : "memcpy";
}

}  // namespace

Region Op::In(size_t index) const {
  if (!node.HasInput(index)) return {};
  return RegionOf(program.values[node.inputs[index]], {Place::Kind::kInput, index});
}

Region Op::Out(size_t index) const {
  if (index >= node.outputs.size()) return {};
  return RegionOf(program.values[node.outputs[index]], {Place::Kind::kOutput, index});
}

void Plan::Add(Call call, const std::vector<Region>& operands) {
  if (const auto* own = std::get_if<OwnKernel>(&call)) {
    const int64_t blocks = std::visit([](const auto& params) { return params.grid.blocks; }, *own);
    if (blocks == 0) return;
    if (blocks > std::numeric_limits<int32_t>::max()) Spoil();
  }
  Launch& launch = launches_.emplace_back(Launch{std::move(call)});
  for (const Region& operand : operands) launch.places.push_back(operand.place);
}

void Plan::AddDnn(DnnCall call, const std::vector<Region>& operands) {
  for (const Region& operand : operands) {
    auto& tensor = call.tensors.emplace_back();
    if (!operand) continue;
    tensor = DnnTensor{operand.dtype, operand.shape, operand.strides};
    const bool known_type = operand.dtype == DType::kF32 || IsHalf(operand.dtype);
    if (!known_type || operand.alignment() < 16 || operand.elements() == 0) Spoil();
  }
  Add(std::move(call), operands);
}

Region Plan::Temporary(DType dtype, const Shape& shape, Strides strides) {
  if (strides.empty()) strides = RowMajorStrides(shape);
  int64_t span = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    span = std::max(span, CheckedMul(shape[dim], strides[dim]));
  const Place place{Place::Kind::kScratch, 0, scratch_bytes_};
  scratch_bytes_ =
      CheckedAdd(scratch_bytes_, RoundUp(CheckedMul(span, SizeOf(dtype)), kGpuAlignment));
  return {dtype, shape, std::move(strides), place};
}

Region Plan::Table(Tensor data) {
  const TensorType type = data.type();
  tables_.push_back(std::move(data));
  return {type.dtype, type.shape, RowMajorStrides(type.shape),
          Place{Place::Kind::kTable, tables_.size() - 1}};
}

std::string Plan::Name() const {
  std::vector<std::string> names;
  for (const Launch& launch : launches_) {
    std::string name = NameOf(launch.call);
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return Join(names, "+");
}

DType ComputeType(DType dtype) {
  if (dtype == DType::kF64 || dtype == DType::kU64) return dtype;
  return IsFloat(dtype) ? DType::kF32 : DType::kI64;
}

Grid GridFor(int64_t threads, DType compute, bool wide) {
  return {CeilDiv(threads, kBlockThreads), compute, wide};
}

bool StartVectors(const std::vector<Region>& regions, int width) {
  return std::ranges::all_of(regions,
                             [&](const Region& each) { return !each || each.StartsVector(width); });
}

}  // namespace costd::cuda
