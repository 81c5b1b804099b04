#include "kernels/cuda/loader.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace costd::cuda {
namespace {

std::filesystem::path LibraryPath() {
  if (const char* named = std::getenv("COSTD_CUDA_LIBRARY"); named != nullptr && *named != '\0')
    return named;
  if (COSTD_HAS_CUDA == 0) Fail(ErrorKind::kEnvironment, "this costd was built without CUDA");
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
         "libexec/costd" / "libcostd_cuda.so";
}

const Plugin& Load() {
  const std::filesystem::path path = LibraryPath();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    Fail(ErrorKind::kEnvironment, "the CUDA back end did not load ({})", dlerror());
  const auto* plugin = static_cast<const Plugin*>(dlsym(library, kPluginSymbol));
  if (plugin == nullptr || std::string_view(plugin->version) != COSTD_VERSION)
    Fail(ErrorKind::kEnvironment, "{} is not costd {}'s back end", path.string(), COSTD_VERSION);
  return *plugin;
}

}  // namespace

Inventory SurveyGpus(bool lists_optional_libraries) {
  try {
    return Load().survey(lists_optional_libraries);
  } catch (const Error& error) {
    const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
    return {.problem = has_driver ? error.what()
                                  : fmt::format("there is no NVIDIA driver, and {}", error.what()),
            .has_driver = has_driver};
  }
}

std::unique_ptr<Gpu> OpenGpu(int index) { return Load().open(index); }

}  // namespace costd::cuda
