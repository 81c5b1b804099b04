#include "runtime/import/import.h"

#include <set>

#include "base/error.h"
#include "base/file.h"
#include "runtime/import/builtin.h"
#include "runtime/import/config/config.h"
#include "runtime/import/onnx_import.h"
#include "runtime/import/onnx_split.h"
#include "runtime/import/paddle/desc_import.h"
#include "runtime/import/paddle/json_import.h"
#include "runtime/import/paddle/weights.h"
#include "runtime/import/paddle/weights_file.h"
#include "runtime/import/program_message.h"
#include "runtime/import/transformer/build.h"
#include "runtime/ops/registry.h"

namespace costd {

namespace {

void MarkStaticInputs(const std::vector<Node>& nodes, std::vector<bool>& marked) {
  for (const Node& node : nodes) {
    for (const Block& block : node.blocks) MarkStaticInputs(block.nodes, marked);
    const OpDef* def = FindWrittenOp(node.op);
    if (def == nullptr) continue;
    for (const StaticInput& input : def->static_inputs) {
      if (node.HasInput(input.index)) marked[node.inputs[input.index]] = true;
    }
  }
}

void SetTraining(const ImportOptions& options, transformer::ModelSpec& model) {
  constexpr int64_t kMaxMtpLayers = 16;
  const bool predicts = options.training && model.decoder && !model.encoder &&
                        model.head == transformer::Head::kLanguageModel;
  if (!predicts && options.mtp_layers > 0)
    BadInput("only a decoder with a language model's head predicts later tokens; leave out mtp");
  model.mtp_layers = predicts ? options.mtp_layers.value_or(model.mtp_layers) : 0;
  if (model.mtp_layers > kMaxMtpLayers)
    BadInput("{} layers predict later tokens; at most {} can", model.mtp_layers, kMaxMtpLayers);
  model.tuning = options.tuning;
  auto& layers = (model.decoder ? *model.decoder : model.encoder.value()).layers;
  if (model.tuning.frozen_layers > std::ssize(layers))
    BadInput("--freeze is {}, and the model has {} layers", model.tuning.frozen_layers,
             layers.size());
  for (int64_t at = 0; at < model.tuning.frozen_layers; ++at) layers[at].frozen = true;
}

Program ImportConfig(std::string_view source, const ImportOptions& options) {
  transformer::ModelSpec model = transformer::ReadConfig(source);
  transformer::WeightFormats& formats = model.formats;
  formats.Override(options.weights, options.kv);
  SetTraining(options, model);
  if (options.training && options.tuning.lora_rank == 0 && !formats.rules.empty()) {
    formats = {};
    model.notices.emplace_back(
        "quantised weights cannot be trained, so the step is that of the model before it was "
        "quantised; with --lora they stay as they are");
  }
  std::optional<transformer::TrainedWeights> weights;
  if (!options.files.empty() && weights.emplace(options.files).IsPacked()) weights.reset();
  Program program =
      options.folds ? transformer::BuildFolded(model, options.training)
                    : transformer::Build(model, options.training, weights ? &*weights : nullptr);
  program.weight_format = formats.main();
  return program;
}

void StoreLinearLayersAs(Format format, Program& program) {
  for (const Node& node : program.nodes) {
    if ((node.op != "MatMul" && node.op != "Gemm") || !node.HasInput(1)) continue;
    Value& value = program.values[node.inputs[1]];
    if (!value.constant || !IsFloat(value.type.dtype) || value.type.rank() != 2) continue;
    const bool turned = node.attrs.Flag("transB");
    value.storage = Storage::OfMatrix(Quantization::Of(format), value.type.shape[turned ? 1 : 0],
                                      value.type.shape[turned ? 0 : 1]);
    program.weight_format = format;
  }
  if (program.weight_format == Format::kNone)
    BadInput(
        "the model has no MatMul or Gemm with weights of floats to store in {}; leave out "
        "--weights",
        Name(format));
}

}  // namespace

Program ImportProgram(v1::ProgramFormat format, std::string_view source,
                      const ImportOptions& options) {
  if (format != v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG &&
      (options.tuning != Tuning() || options.mtp_layers > 0))
    BadInput("--lora, --freeze and mtp need a model's layers; give its config.json");
  Program program;
  if (format == v1::PROGRAM_FORMAT_ONNX) {
    program = ImportOnnx(source);
  } else if (format == v1::PROGRAM_FORMAT_PROGRAM) {
    program = ImportProgramMessage(source);
  } else if (format == v1::PROGRAM_FORMAT_BUILTIN) {
    program = BuildBuiltin(source);
  } else if (format == v1::PROGRAM_FORMAT_PADDLE) {
    program = ImportPaddleDesc(source);
  } else if (format == v1::PROGRAM_FORMAT_PADDLE_JSON) {
    program = ImportPaddleJson(source);
  } else if (format == v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG) {
    program = ImportConfig(source, options);
  } else {
    BadInput("the program's format is unknown; set it in the first message of the upload");
  }
  if (program.outputs.empty()) BadInput("the graph has no outputs, so there is nothing to compute");
  if (format == v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG) return program;
  const auto records = options.files.find(std::string(kPaddleWeightsFile));
  if ((format == v1::PROGRAM_FORMAT_PADDLE || format == v1::PROGRAM_FORMAT_PADDLE_JSON) &&
      records != options.files.end())
    paddle::MatchRecords(program, MappedFile(records->second).bytes());
  if (options.weights != Format::kNone) StoreLinearLayersAs(options.weights, program);
  program.kv_format = options.kv;
  return program;
}

std::vector<std::string> WeightFileNames(const Program& program) {
  std::set<std::string> names;
  for (const Value& value : program.values) {
    if (value.location) names.insert(value.location->file);
  }
  return {names.begin(), names.end()};
}

ValueIds ExternalShapeConstants(const Program& program) {
  std::vector<bool> is_static(program.values.size());
  MarkStaticInputs(program.nodes, is_static);
  ValueIds ids;
  for (ValueId id = 0; id < std::ssize(is_static); ++id) {
    const Value& value = program.values[id];
    if (!value.location || !IsSmallConstant(value.type) || IsNarrow(value.type.dtype)) continue;
    const bool wide_integer = IsInteger(value.type.dtype) && SizeOf(value.type.dtype) > 1;
    if (is_static[id] || wide_integer || value.type.elements() == 1) ids.push_back(id);
  }
  return ids;
}

}  // namespace costd
