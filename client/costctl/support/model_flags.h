#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "client/cpp/client.h"

namespace costd {

// The flags that say how to run a model, as typed.
struct ModelFlags {
  std::string model;
  std::vector<std::string> dims;
  std::vector<std::string> shapes;
  std::vector<std::string> inputs;
  std::string device;
  std::string engine;
  std::string engine_version;
  std::string dtype;
  std::string weights;
  std::string kv;
  std::string layout;
  int threads = 0;
  bool train = false;
  bool cold = false;
  std::string optimizer;
  int lora = 0;
  std::vector<std::string> lora_targets;
  int freeze = 0;
};

inline constexpr const char* kModelHelp =
    "An .onnx file, a Paddle model or its folder, a Hugging Face config.json, a costd.v1.Program "
    "as .json, a built-in name (demo, resnet50), or @NAME for a registered one";

// The model, with --dim, --shape and --input. It returns the model's argument.
CLI::Option* AddModelFlags(CLI::App& command, ModelFlags& flags, const char* name = "MODEL",
                           const char* help = kModelHelp);
// --weights and --kv.
void AddFormatFlags(CLI::App& command, ModelFlags& flags);
// --optimizer, --lora, --lora-targets and --freeze. They may need another flag.
void AddTuningFlags(CLI::App& command, ModelFlags& flags, CLI::Option* needed = nullptr);
// The same with --train.
void AddTrainingFlags(CLI::App& command, ModelFlags& flags);
// --threads, --device, --engine, --dtype, --weights and --kv, for a command that runs the model.
void AddTargetFlags(CLI::App& command, ModelFlags& flags);
// The same with --engine-version and --layout, for one that estimates.
void AddEstimateTargetFlags(CLI::App& command, ModelFlags& flags);
void AddColdFlag(CLI::App& command, ModelFlags& flags);

// Checks the flags, reads the input files and uploads the model.
v1::Workload UploadWorkload(Client& client, const ModelFlags& flags, Weights weights);
// "models/det/" is "det", and a file that every model has is told apart by its folder.
std::string ModelName(const std::string& model);

}  // namespace costd
