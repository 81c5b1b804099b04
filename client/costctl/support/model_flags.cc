#include "client/costctl/support/model_flags.h"

#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "client/costctl/support/flags.h"
#include "client/costctl/support/progress_line.h"
#include "client/cpp/npy.h"

namespace costd {
namespace {

// Calls use(name, value) on each NAME=VALUE. A size never holds a '=', and a path may.
template <typename Use>
void ForEachAssignment(std::string_view flag, std::string_view example,
                       const std::vector<std::string>& texts, const Use& use) {
  std::set<std::string> names;
  for (const std::string& text : texts) {
    const auto assign = [&] {
      const size_t equals = flag == "--input" ? text.find('=') : text.rfind('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
        BadInput("write it as in {} {}", flag, example);
      }
      const std::string name = text.substr(0, equals);
      if (!names.insert(name).second) BadInput("'{}' is given twice", name);
      use(name, text.substr(equals + 1));
    };
    WithContext([&] { return fmt::format("{} {}", flag, text); }, assign);
  }
}

int64_t ParseSize(const std::string& text, int64_t min) {
  const int64_t size = ParseInt(text).value_or(-1);
  if (size < min)
    BadInput("'{}' is not a size; it must be a whole number from {} to 2^63 - 1", text, min);
  return size;
}

v1::Workload ParseModelFlags(const ModelFlags& flags) {
  v1::Workload workload;
  workload.set_device(flags.device);
  workload.set_engine(flags.engine);
  workload.set_dtype(flags.dtype);
  workload.set_weight_format(flags.weights);
  workload.set_kv_format(flags.kv);
  workload.set_engine_version(flags.engine_version);
  workload.set_layout(flags.layout);
  workload.set_threads(flags.threads);
  workload.set_cold(flags.cold);
  if (flags.train) {
    v1::Training& training = *workload.mutable_training();
    training.set_optimizer(flags.optimizer);
    training.set_lora_rank(flags.lora);
    training.mutable_lora_targets()->Assign(flags.lora_targets.begin(), flags.lora_targets.end());
    training.set_frozen_layers(flags.freeze);
  }
  ForEachAssignment("--dim", "batch=8", flags.dims,
                    [&](const std::string& name, const std::string& size) {
                      // A cache may be empty; a batch of 0 is a slip.
                      const bool is_cache = Lowercase(name).find("past") != std::string::npos;
                      (*workload.mutable_dims())[name] = ParseSize(size, is_cache ? 0 : 1);
                    });
  ForEachAssignment("--shape", "x=1x3x224x224", flags.shapes,
                    [&](const std::string& name, const std::string& shape) {
                      const char separator = shape.find(',') == std::string::npos ? 'x' : ',';
                      for (const std::string& size : Split(Lowercase(shape), separator)) {
                        (*workload.mutable_shapes())[name].add_dims(ParseSize(size, 0));
                      }
                    });
  ForEachAssignment("--input", "x=x.npy", flags.inputs,
                    [&](const std::string& name, const std::string& path) {
                      v1::Tensor& tensor = *workload.add_inputs();
                      tensor = ParseNpy(MappedFile(path).bytes());
                      tensor.set_name(ValidUtf8(name));
                    });
  return workload;
}

}  // namespace

void AddFormatFlags(CLI::App& command, ModelFlags& flags) {
  command
      .add_option("--weights", flags.weights,
                  "What linear layers are stored in: a dtype, fp8, fp8_block, int8, w8a8, int4, "
                  "mxfp4 or nvfp4. Default: the model's own")
      ->type_name("FORMAT");
  command.add_option("--kv", flags.kv, "The same for the KV cache")->type_name("FORMAT");
}

CLI::Option* AddModelFlags(CLI::App& command, ModelFlags& flags, const char* name,
                           const char* help) {
  CLI::Option* model = AddArgument(command, name, flags.model, help);
  const auto repeated = [&](const char* flag, auto& values, const char* form, const char* text) {
    command.add_option(flag, values, text)->type_name(form)->allow_extra_args(false);
  };
  repeated("--dim", flags.dims, "NAME=N", "Bind a symbolic dimension, as in batch=8");
  repeated("--shape", flags.shapes, "NAME=AxB", "Bind a whole input, as in x=1x3x224x224");
  repeated("--input", flags.inputs, "NAME=F.npy", "Give an input's data. The rest are random");
  return model;
}

void AddTuningFlags(CLI::App& command, ModelFlags& flags, CLI::Option* needed) {
  const auto positive = CLI::Range(1, INT32_MAX).description("");
  for (CLI::Option* option :
       {command
            .add_option("--optimizer", flags.optimizer,
                        "sgd, momentum, adamw, adamw8bit or none. Default: adamw, and sgd for demo")
            ->type_name("NAME"),
        command
            .add_option(
                "--lora", flags.lora,
                "Train only LoRA's adapters of this rank. --weights is then of the frozen weights")
            ->type_name("RANK")
            ->check(positive),
        AddListFlag(
            command, "--lora-targets", flags.lora_targets, "NAME,...",
            "The modules to adapt, as in q_proj,v_proj. Default: all linear ones of the layers"),
        command
            .add_option("--freeze", flags.freeze,
                        "Leave the embeddings and the first N layers as they are")
            ->type_name("N")
            ->check(positive)}) {
    if (needed != nullptr) option->needs(needed);
  }
}

void AddTrainingFlags(CLI::App& command, ModelFlags& flags) {
  AddTuningFlags(
      command, flags,
      command.add_flag("--train", flags.train, "One training step: forward, backward and update"));
}

void AddTargetFlags(CLI::App& command, ModelFlags& flags) {
  AddThreadsFlag(command, flags.threads);
  command.add_option("--device", flags.device, "cpu, gpu or gpu:N. Default: cpu")->type_name("ID");
  command.add_option("--engine", flags.engine, "Default: costd")->type_name("NAME");
  command
      .add_option("--dtype", flags.dtype,
                  "f32, bf16, f16, or on a GPU tf32. Default: the model's own")
      ->type_name("NAME");
  AddFormatFlags(command, flags);
}

void AddEstimateTargetFlags(CLI::App& command, ModelFlags& flags) {
  AddThreadsFlag(command, flags.threads);
  command
      .add_option("--device", flags.device,
                  "cpu, or any that `costctl devices` lists. Default: cpu")
      ->type_name("ID");
  command
      .add_option("--engine", flags.engine,
                  "Such as pytorch-compile or vllm. Default: costd on a CPU, and pytorch on a GPU")
      ->type_name("NAME");
  command
      .add_option("--engine-version", flags.engine_version,
                  "The engine's release. Default: the newest known")
      ->type_name("V");
  command
      .add_option("--dtype", flags.dtype, "f32, tf32, bf16, f16 or f8. Default: the model's own")
      ->type_name("NAME");
  AddFormatFlags(command, flags);
  command
      .add_option("--layout", flags.layout, "PyTorch's memory format: nchw or nhwc. Default: nchw")
      ->type_name("NAME")
      ->transform(CLI::IsMember({"nchw", "nhwc"}, CLI::ignore_case).description(""));
}

void AddColdFlag(CLI::App& command, ModelFlags& flags) {
  command.add_flag("--cold", flags.cold, "With caches flushed before every run");
}

v1::Workload UploadWorkload(Client& client, const ModelFlags& flags, Weights weights) {
  v1::Workload workload = ParseModelFlags(flags);
  const ProgressLine progress;
  progress.Show("Reading the model");
  workload.MergeFrom(client.Upload(flags.model, weights));
  return workload;
}

std::string ModelName(const std::string& model) {
  if (IsRegisteredName(model)) return ValidUtf8(model.substr(1));
  std::filesystem::path path = std::filesystem::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const bool common = path.filename() == "config.json" || path.stem() == "inference";
  return ValidUtf8(
      (common ? path.parent_path().filename() / path.filename() : path.filename()).string());
}

}  // namespace costd
