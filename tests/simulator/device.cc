#include "tests/simulator/device.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace costd::simulator {
namespace {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62U;

}  // namespace

bool Has(std::string_view setting) {
  const char* settings = std::getenv("COSTD_SIMULATOR");
  return settings != nullptr &&
         ("," + std::string(settings) + ",").find("," + std::string(setting) + ",") !=
             std::string::npos;
}

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "the simulated GPU needs %s\n", what);
  std::abort();
}

bool IsOnDevice(const void* address) {
  return (reinterpret_cast<uintptr_t>(address) & kDeviceBit) != 0;
}

std::byte* OnHost(const void* device_address) {
  if (device_address == nullptr) return nullptr;
  Require(IsOnDevice(device_address), "an address on the device");
  return std::bit_cast<std::byte*>(reinterpret_cast<uintptr_t>(device_address) & ~kDeviceBit);
}

void* OnDevice(std::byte* host_address) {
  return std::bit_cast<void*>(reinterpret_cast<uintptr_t>(host_address) | kDeviceBit);
}

void* RealSymbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle == nullptr ? nullptr : dlsym(handle, name);
  Require(symbol != nullptr, name);
  return symbol;
}

double Read(const std::byte* data, DType dtype, int64_t offset) {
  if (dtype == DType::kF64) return reinterpret_cast<const double*>(data)[offset];
  if (dtype == DType::kF32) return reinterpret_cast<const float*>(data)[offset];
  if (dtype == DType::kBF16) return reinterpret_cast<const BFloat16*>(data)[offset];
  return static_cast<float>(reinterpret_cast<const Half*>(data)[offset]);
}

void Write(std::byte* data, DType dtype, int64_t offset, double value) {
  const auto single = static_cast<float>(value);
  if (dtype == DType::kF64) reinterpret_cast<double*>(data)[offset] = value;
  if (dtype == DType::kF32) reinterpret_cast<float*>(data)[offset] = single;
  if (dtype == DType::kBF16) reinterpret_cast<BFloat16*>(data)[offset] = BFloat16(single);
  if (dtype == DType::kF16) reinterpret_cast<Half*>(data)[offset] = static_cast<Half>(single);
}

}  // namespace costd::simulator
