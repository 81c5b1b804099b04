// The calls of the CUDA runtime that the back end makes.

#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "tests/simulator/device.h"

struct CUstream_st {};
struct CUevent_st {
  std::optional<uint64_t> nanoseconds;
};
struct CUgraph_st {
  std::vector<costd::simulator::Work> work;
};
struct CUgraphExec_st : CUgraph_st {};

namespace costd::simulator {
namespace {

constexpr size_t kContextBytes = 16 << 20;

struct State {
  CUstream_st stream;
  // It moves only with the work that is done.
  uint64_t clock_ns = 0;
  std::optional<CUgraph_st> captured;
  cudaError_t lasting_error = cudaSuccess;
  std::map<void*, size_t> allocations;
  std::map<void*, size_t> pinned;
  size_t used_bytes = kContextBytes;
} state;

size_t TotalBytes() { return Has("small") ? 64'000'000 : size_t{80} << 30U; }

bool IsPinned(const void* address) { return state.pinned.contains(const_cast<void*>(address)); }

}  // namespace

void Enqueue(Work work, const void* stream) {
  Require(stream == &state.stream, "all work on the one stream");
  if (state.captured) {
    state.captured->work.push_back(std::move(work));
    return;
  }
  if (state.lasting_error != cudaSuccess) return;
  const uint64_t nanoseconds = work.kind == Work::Kind::kKernel ? kKernelNs
                               : work.kind == Work::Kind::kCopy ? kCopyNs
                                                                : kMemsetNs;
  NoteActivity(work, nanoseconds);
  if (work.kind != Work::Kind::kKernel || !Has("idle")) work.run();
  state.clock_ns += nanoseconds + kGapNs;
}

bool HasContext() { return !state.pinned.empty(); }

void Break(cudaError_t error) { state.lasting_error = error; }

}  // namespace costd::simulator

using namespace costd::simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() { return state.lasting_error; }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  const std::string_view name = Has("h100") ? "NVIDIA H100 80GB HBM3"
                                : Has("t4") ? "Tesla T4"
                                            : "Simulated GPU";
  name.copy(properties->name, name.size());
  properties->major = Has("t4") ? 7 : 9;
  properties->minor = Has("t4") ? 5 : 0;
  properties->totalGlobalMem = TotalBytes();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  Require(attribute == cudaDevAttrL2CacheSize, "an attribute that it has");
  *value = 1 << 20;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* address, int length, int /*device*/) {
  std::strncpy(address, "0000:01:00.0", length);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = TotalBytes();
  *free = *total - state.used_bytes;
  return state.lasting_error;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  Require(!state.captured, "no allocation in a capture");
  if (bytes > TotalBytes() - state.used_bytes) return cudaErrorMemoryAllocation;
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  // NaN in every floating-point type, so that reading what was never written shows.
  std::memset(memory, 0xFF, bytes);
  *address = OnDevice(static_cast<std::byte*>(memory));
  state.used_bytes += state.allocations[*address] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  state.used_bytes -= state.allocations.extract(address).mapped();
  std::free(OnHost(address));
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned int /*flags*/) {
  state.pinned[*address = std::malloc(bytes)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* address) {
  state.pinned.erase(address);
  std::free(address);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  Require(kind != cudaMemcpyHostToDevice || IsPinned(from), "a pinned source");
  Require(kind != cudaMemcpyDeviceToHost || IsPinned(to), "a pinned target");
  void* target = kind == cudaMemcpyDeviceToHost ? to : OnHost(to);
  const void* source = kind == cudaMemcpyHostToDevice ? from : OnHost(from);
  const auto distance = reinterpret_cast<intptr_t>(target) - reinterpret_cast<intptr_t>(source);
  Require(std::cmp_greater_equal(std::abs(distance), bytes), "a copy that does not overlap");
  Enqueue({Work::Kind::kCopy, nullptr, [=] { std::memcpy(target, source, bytes); }}, stream);
  return state.lasting_error;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  Enqueue({Work::Kind::kMemset, nullptr, [=] { std::memset(OnHost(to), value, bytes); }}, stream);
  return state.lasting_error;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned int /*flags*/) {
  *stream = &state.stream;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  Require(!state.captured, "no waiting in a capture");
  return state.lasting_error;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t /*stream*/, cudaStreamCaptureMode /*mode*/) {
  state.captured.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  CUgraph_st captured = std::exchange(state.captured, std::nullopt).value();
  if (Has("no_graphs")) return cudaErrorStreamCaptureInvalidated;
  *graph = new CUgraph_st(std::move(captured));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *instance = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  for (const Work& work : instance->work) Enqueue(work, stream);
  return state.lasting_error;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete instance;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int /*flags*/) {
  *event = new CUevent_st();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/) {
  Require(!state.captured, "no timing in a capture");
  event->nanoseconds = state.clock_ns;
  return state.lasting_error;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = static_cast<float>(end->nanoseconds.value() - start->nanoseconds.value()) / 1e6F;
  return state.lasting_error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
