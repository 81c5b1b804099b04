#include "server/workload.h"

#include "base/error.h"
#include "base/text.h"
#include "kernels/cpu/host.h"

namespace costd {
namespace {

constexpr int kMostThreads = 1024;

void RequireCpu(const std::string& device) {
  if (device.empty() || Lowercase(device) == "cpu") return;
  Fail(ErrorKind::kEnvironment,
       "there is no device '{}' here: this costd runs on the CPU only; use --device cpu", device);
}

}  // namespace

Target TargetOf(const v1::Workload& workload) {
  RequireCpu(workload.device());
  if (!workload.engine().empty() && Lowercase(workload.engine()) != "costd") {
    BadInput("the engine '{}' cannot be run here; use --engine costd", workload.engine());
  }
  if (!workload.dtype().empty() && Lowercase(workload.dtype()) != "f32") {
    BadInput("computing in '{}' is not supported; use --dtype f32", workload.dtype());
  }
  if (workload.threads() < 0 || workload.threads() > kMostThreads) {
    BadInput("threads is {}; it must be 1 to {}", workload.threads(), kMostThreads);
  }
  const int threads = workload.threads() > 0 ? workload.threads() : cpu::DefaultThreads();
  return {.device = fmt::format("{}, {}, {} thread{}", cpu::ModelName(), cpu::IsaName(), threads,
                                threads == 1 ? "" : "s"),
          .threads = threads,
          .engine = "costd",
          .engine_version = fmt::format("{}+onednn{}", COSTD_VERSION, cpu::OneDnnVersion())};
}

Bindings BindingsOf(const v1::Workload& workload) {
  Bindings bindings{.dims = {workload.dims().begin(), workload.dims().end()}};
  for (const auto& [name, shape] : workload.shapes()) {
    bindings.shapes[name] = {shape.dims().begin(), shape.dims().end()};
  }
  for (const v1::Tensor& input : workload.inputs()) {
    const auto read = [&] {
      if (bindings.data.contains(input.name())) BadInput("it is given twice");
      const TensorType type{ParseDType(input.dtype()),
                            {input.shape().begin(), input.shape().end()}};
      bindings.data.emplace(input.name(), Tensor::FromBytes(type, input.data()));
    };
    WithContext([&] { return fmt::format("input '{}'", input.name()); }, read);
  }
  return bindings;
}

}  // namespace costd
