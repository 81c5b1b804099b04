#include "cost/predict/workload.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cost/kernel/signature_text.h"
#include "runtime/import/import.h"

namespace costd {
namespace {

Tuning TuningOf(const v1::Training& training) {
  constexpr int kMaxRank = 4096;
  if (training.lora_rank() < 0 || training.lora_rank() > kMaxRank)
    BadInput("LoRA's rank is {}; it must be from 1 to {}", training.lora_rank(), kMaxRank);
  if (training.frozen_layers() < 0) BadInput("the number of frozen layers cannot be negative");
  if (training.lora_rank() == 0 && !training.lora_targets().empty())
    BadInput("--lora-targets needs a rank; add --lora, as in --lora 16");
  Tuning tuning{training.lora_rank(),
                {training.lora_targets().begin(), training.lora_targets().end()},
                training.frozen_layers()};
  std::erase(tuning.lora_targets, "all-linear");
  std::ranges::sort(tuning.lora_targets);
  return tuning;
}

}  // namespace

Tensor TensorOf(const v1::Tensor& message, const SharedReader& read_shared) {
  const TensorType type{ParseDType(message.dtype()),
                        {message.shape().begin(), message.shape().end()}};
  if (!message.has_shared()) return Tensor::FromBytes(type, message.data());
  if (!read_shared) BadInput("only a session has shared memory; send the data itself");
  type.Validate();
  return read_shared(message.shared(), type);
}

PassOptions PrecisionOf(const v1::Workload& workload, bool for_gpu) {
  const std::string name = CanonicalDType(workload.dtype());
  if (workload.dtype().empty() || name == "f32") return {};
  if (name == "bf16" || name == "f16") return {.precision = ParseDType(name)};
  // Only the linear layers compute in f8.
  if (for_gpu && name == "f8") return {.precision = DType::kBF16};
  if (for_gpu && name == "tf32") return {.tf32 = true};
  BadInput("computing in '{}' is not supported on {}; use --dtype f32, {}bf16 or f16",
           workload.dtype(), for_gpu ? "a GPU" : "the CPU", for_gpu ? "tf32, f8, " : "");
}

DType NearestNative(DType stored, const std::set<DType>& native, bool on_gpu,
                    std::vector<std::string>& notices) {
  if (!IsHalf(stored) || native.contains(stored)) return stored;
  const DType nearest = on_gpu && native.contains(DType::kF16) ? DType::kF16 : DType::kF32;
  notices.push_back(
      fmt::format("the checkpoint is {0}, but this {1} has no {0} arithmetic, so it is costed in "
                  "{2}; --dtype {2} says so outright",
                  Name(stored), on_gpu ? "GPU" : "CPU", Name(nearest)));
  return nearest;
}

v1::Workload WithDefaultDType(v1::Workload workload, const Program& source,
                              const std::set<DType>& native, bool on_gpu,
                              std::vector<std::string>& notices) {
  if (workload.dtype().empty() && IsHalf(source.checkpoint_dtype))
    workload.set_dtype(Name(NearestNative(source.checkpoint_dtype, native, on_gpu, notices)));
  return workload;
}

TrainingOptions TrainingOf(const v1::Workload& workload) {
  constexpr double kDefaultLearningRate = 1e-3;
  const v1::Training& training = workload.training();
  // With the names that transformers' Trainer has for them.
  static const std::map<std::string, std::string> names = {{"", ""},
                                                           {"sgd", "sgd"},
                                                           {"momentum", "momentum"},
                                                           {"none", "none"},
                                                           {"adamw", "adamw"},
                                                           {"adamw_fused", "adamw"},
                                                           {"adamw_torch_fused", "adamw"},
                                                           {"adamw8bit", "adamw8bit"},
                                                           {"adamw_8bit", "adamw8bit"},
                                                           {"adamw_bnb_8bit", "adamw8bit"}};
  const auto optimizer = names.find(Lowercase(training.optimizer()));
  if (optimizer == names.end()) {
    BadInput("there is no optimizer '{}'; use sgd, momentum, adamw, adamw8bit or none",
             training.optimizer());
  }
  if (!std::isfinite(training.learning_rate()) || training.learning_rate() < 0) {
    BadInput("the learning rate is {}; it must be 0 or more", training.learning_rate());
  }
  return {optimizer->second,
          training.has_learning_rate() ? training.learning_rate() : kDefaultLearningRate};
}

bool CanFold(const v1::Workload& workload) {
  return workload.shapes().empty() && workload.inputs().empty();
}

ImportOptions ImportOptionsOf(const v1::Workload& workload) {
  const auto parse = [](const char* flag, const std::string& name) {
    return WithContext([&] { return flag; }, [&] { return ParseFormat(name); });
  };
  ImportOptions options{.training = workload.has_training(),
                        .tuning = TuningOf(workload.training()),
                        .weights = parse("--weights", workload.weight_format()),
                        .kv = parse("--kv", workload.kv_format())};
  if (options.weights == Format::kNone && CanonicalDType(workload.dtype()) == "f8")
    options.weights = Format::kFp8;
  if (options.training && options.weights != Format::kNone && options.tuning.lora_rank == 0)
    BadInput(
        "training with {} weights is not supported; add --lora to freeze them, use `costctl plan "
        "--dtype f8`, or use --dtype bf16 and no --weights",
        Name(options.weights));
  return options;
}

Program ProgramOf(v1::ProgramFormat format, std::string_view source, const v1::Workload& workload,
                  bool folds) {
  ImportOptions options = ImportOptionsOf(workload);
  options.folds = folds;
  Program program = ImportProgram(format, source, options);
  if (options.training) AddTrainingStep(program, TrainingOf(workload));
  return program;
}

std::optional<Program> WithPieces(const Program& source, const v1::Workload& workload) {
  if (workload.weight_pieces().empty()) return std::nullopt;
  Program program = source;
  std::map<std::tuple<std::string_view, int64_t, int64_t>, std::string_view> pieces;
  for (const v1::WeightPiece& piece : workload.weight_pieces()) {
    pieces[{piece.file(), piece.offset(), std::ssize(piece.data())}] = piece.data();
  }
  for (const ValueId id : ExternalShapeConstants(program)) {
    Value& value = program.values[id];
    const WeightLocation& location = value.location.value();
    const auto piece = pieces.find({location.file, location.offset, value.type.bytes()});
    if (piece != pieces.end()) value.data = Tensor::FromBytes(value.type, piece->second);
  }
  return program;
}

std::string KeyOf(const v1::Workload& workload, const Program& source,
                  const std::vector<BoundInput>& inputs) {
  std::vector<std::string> parts = {WorkloadKey(inputs)};
  if (source.training_mode) {
    const std::string optimizer = TrainingOf(workload).optimizer;
    parts.push_back("train=" + (optimizer.empty() ? source.default_optimizer : optimizer));
    const Tuning tuning = TuningOf(workload.training());
    if (tuning.lora_rank > 0) parts.push_back(fmt::format("lora={}", tuning.lora_rank));
    if (!tuning.lora_targets.empty()) parts.push_back("on=" + Join(tuning.lora_targets, ","));
    if (tuning.frozen_layers > 0) parts.push_back(fmt::format("freeze={}", tuning.frozen_layers));
  }
  if (const std::string dtype = CanonicalDType(workload.dtype()); !dtype.empty() && dtype != "f32")
    parts.push_back("dtype=" + dtype);
  if (source.weight_format != Format::kNone)
    parts.push_back(fmt::format("weights={}", Name(source.weight_format)));
  if (source.kv_format != Format::kNone)
    parts.push_back(fmt::format("kv={}", Name(source.kv_format)));
  std::erase(parts, "");
  return Join(parts, ";");
}

std::string KeyOf(const v1::Workload& workload, const Program& source) {
  std::vector<std::string> notices;
  return KeyOf(workload, source, BindInputs(source, BindingsOf(workload), notices));
}

Bindings BindingsOf(const v1::Workload& workload, const SharedReader& read_shared) {
  Bindings bindings{.dims = {workload.dims().begin(), workload.dims().end()}};
  for (const auto& [name, shape] : workload.shapes()) {
    bindings.shapes[name] = {shape.dims().begin(), shape.dims().end()};
  }
  for (const v1::Tensor& input : workload.inputs()) {
    const auto read = [&] {
      if (bindings.data.contains(input.name())) BadInput("it is given twice");
      bindings.data.emplace(input.name(), TensorOf(input, read_shared));
    };
    WithContext([&] { return fmt::format("input '{}'", input.name()); }, read);
  }
  return bindings;
}

}  // namespace costd
