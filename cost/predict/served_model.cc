#include "cost/predict/served_model.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cost/predict/workload.h"
#include "runtime/import/config/config.h"

namespace costd {
namespace {

constexpr int kMaxDegree = 4096;
constexpr int kMaxEngineLimit = 10'000'000;
// What a release that the engine's model is not written for adds to each sigma.
constexpr double kUnknownReleaseSigma = 0.12;
// The same for collectives over PCIe, which differ several times over from host to host.
constexpr double kHostTopologySigma = 0.35;

transformer::ModelSpec ReadServedConfig(const ProgramSource& source) {
  if (source.format != v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG)
    BadInput(
        "serving needs a language model's config.json, or its name on Hugging Face; `costctl "
        "estimate` costs one run of any other model");
  transformer::ModelSpec model = transformer::ReadConfig(source.bytes);
  if (!model.decoder || model.encoder || model.head != transformer::Head::kLanguageModel)
    BadInput(
        "serving covers decoders that generate text, and this model is none; `costctl estimate` "
        "costs one run of it");
  return model;
}

const ServingEngine& ServingEngineOf(const Stack& stack) {
  const auto* engine = dynamic_cast<const ServingEngine*>(&stack.engine);
  if (engine == nullptr)
    BadInput("costd has no model of {} as a server; use --engine vllm, sglang or trtllm",
             stack.target.target().engine);
  return *engine;
}

Format FormatOf(DType dtype) { return ParseFormat(Name(dtype)); }

bool IsDType(Format format) {
  return format == Format::kF32 || format == Format::kF16 || format == Format::kBF16;
}

}  // namespace

ServedModel::ServedModel(const Snapshot& snapshot, const ProgramSource& source,
                         v1::Workload workload)
    : snapshot_(snapshot),
      workload_(std::move(workload)),
      model_(ReadServedConfig(source)),
      own_weights_(model_.formats.main()),
      own_kv_(model_.formats.kv),
      stack_(ApplyFormats()),
      platform_{snapshot.estimator(), stack_.target, ServingEngineOf(stack_), stack_.version,
                snapshot.CurvesOf(device().id)} {
  const Format weights = model_.formats.main();
  if (weights != own_weights_ && !engine().QuantizesOnLoading(weights)) {
    notices_.push_back(fmt::format(
        "{} cannot make {} weights of this checkpoint as it loads it; launch one that is stored so",
        engine().facts().name, this->weights()));
  }
  notices_.insert(notices_.end(), model_.notices.begin(), model_.notices.end());
}

Stack ServedModel::ApplyFormats() {
  if (workload_.has_training()) BadInput("a server does not train; leave out the training step");
  if (workload_.engine().empty()) workload_.set_engine("vllm");
  if (workload_.device().empty() || snapshot_.Find(workload_).spec().is_cpu)
    BadInput("serving needs a GPU; add one that `costctl devices` lists, as in --device h100-sxm");
  const FittedModel& target = snapshot_.Find(workload_);
  if (!target.has_spec() || target.spec().memory_bytes == 0)
    BadInput("the size of {}'s memory is unknown; import a spec that has it",
             target.target().device);
  const ImportOptions asked = ImportOptionsOf(workload_);
  // An engine computes in the dtype that it loads the weights in.
  if (IsDType(asked.weights) && workload_.dtype().empty()) workload_.set_dtype(Name(asked.weights));
  model_.formats.Override(asked.weights, asked.kv);
  Program facts;
  facts.checkpoint_dtype = model_.dtype;
  facts.weight_format = model_.formats.main();
  Stack stack = StackOf(target, workload_, facts, notices_);
  const Format plain = FormatOf(stack.precision.dtype);
  if (model_.formats.main() == plain) model_.formats = {.kv = model_.formats.kv};
  if (model_.formats.kv == plain) model_.formats.kv = Format::kNone;
  return stack;
}

std::string ServedModel::version() const {
  return workload_.engine_version().empty() ? ToString(stack_.version) : workload_.engine_version();
}

std::string ServedModel::weights() const {
  const Format format = model_.formats.main();
  return std::string(format == Format::kNone ? Name(stack_.precision.dtype) : Name(format));
}

std::string ServedModel::kv() const {
  const Format format = model_.formats.kv;
  return std::string(format == Format::kNone ? Name(stack_.precision.dtype) : Name(format));
}

std::vector<std::string> ServedModel::NoticesFor(const serving::Load& load) const {
  std::vector<std::string> notices = notices_;
  if (model_.context_tokens > 0 && load.LongestRequest() > model_.context_tokens) {
    notices.insert(notices.begin(),
                   fmt::format("a request has {} tokens, and the config's max_position_embeddings "
                               "is {}; an engine refuses it unless you extend the context",
                               load.LongestRequest(), model_.context_tokens));
  }
  return notices;
}

serving::Replica ServedModel::ReplicaOf(const v1::ServingSettings& settings) {
  const Mesh mesh = MeshOf(settings);
  if (const std::string why = serving::WhyNotShardable(model_, mesh); !why.empty())
    BadInput("{}", why);
  auto& shard = shards_[{mesh.tp, mesh.attention_dp}];
  if (shard == nullptr) {
    shard = std::make_shared<const serving::ModelShard>(
        serving::LowerShard(model_, mesh, engine(), platform_.site(), stack_.precision));
  }
  auto& steps = steps_[mesh];
  if (steps == nullptr) steps = std::make_shared<serving::StepModel>(platform_, shard, mesh);
  serving::Limits limits;
  if (settings.max_batch() > 0) limits.max_batch = settings.max_batch();
  if (settings.max_batched_tokens() > 0) limits.max_batched_tokens = settings.max_batched_tokens();
  if (settings.kv_fraction() > 0) limits.kv_fraction = settings.kv_fraction();
  return {steps, limits};
}

serving::Calibration ServedModel::PriorFor(const serving::Replica& replica) const {
  const bool is_named = !workload_.engine_version().empty() && stack_.knows_version;
  serving::Calibration calibration = snapshot_.serving_priors().For(
      {.scheduler = std::string(replica.policy().name),
       .release =
           is_named ? fmt::format("{} {}", engine().facts().name, ToString(stack_.version)) : "",
       .architecture = device().architecture,
       .has_op_records = replica.steps().ShareFrom(Basis::kDevicePrior) > 0.5});
  if (!stack_.knows_version) calibration.Widen(kUnknownReleaseSigma);
  if (replica.steps().CrossesHostBridge()) calibration.Widen(kHostTopologySigma);
  return calibration;
}

v1::Source ServedModel::SourceFor(const serving::Replica& replica) const {
  return replica.steps().ShareFrom(Basis::kOtherDevices) > 0.5 ? v1::SOURCE_LEARNED
                                                               : v1::SOURCE_ANALYTIC;
}

std::string ServedModel::Command(const serving::Replica& replica, const std::string& name,
                                 const serving::Load& load, ServingRole role) const {
  LaunchSettings settings = replica.Settings(role, load.LongestRequest());
  // An engine does not start unless its cache holds the longest request that it would take.
  if (!replica.WhyItDoesNotFit(model_.context_tokens).empty())
    settings.max_tokens = load.LongestRequest();
  if (model_.formats.main() != own_weights_) settings.weights = model_.formats.main();
  if (model_.formats.kv != own_kv_) settings.kv = model_.formats.kv;
  if (stack_.precision.dtype != model_.dtype) settings.dtype = FormatOf(stack_.precision.dtype);
  return engine().LaunchCommand(platform_.site(), name.empty() ? "MODEL" : name, settings).Text();
}

void RequireValid(const v1::ServingSettings& settings) {
  const auto require = [](const char* flag, int value, int most) {
    if (value < 0 || value > most) BadInput("{} is {}; it must be from 1 to {}", flag, value, most);
  };
  require("--tp", settings.tp(), kMaxDegree);
  require("--pp", settings.pp(), kMaxDegree);
  require("--ep", settings.ep(), kMaxDegree);
  require("--attention-dp", settings.attention_dp(), kMaxDegree);
  require("--max-batch", settings.max_batch(), kMaxEngineLimit);
  require("--max-batched-tokens", settings.max_batched_tokens(), kMaxEngineLimit);
  if (!(settings.kv_fraction() >= 0) || settings.kv_fraction() > 1)
    BadInput("--kv-fraction is {}; it must be above 0 and at most 1, as in 0.9",
             settings.kv_fraction());
}

Mesh MeshOf(const v1::ServingSettings& settings) {
  RequireValid(settings);
  const Mesh mesh{std::max(settings.tp(), 1), std::max(settings.pp(), 1),
                  std::max(settings.ep(), 1), std::max(settings.attention_dp(), 1)};
  if (mesh.gpus() > kMaxDegree)
    BadInput("a replica cannot pass {} GPUs; lower --tp, --pp or --attention-dp", kMaxDegree);
  return mesh;
}

v1::ServingSettings SettingsOf(const serving::Replica& replica) {
  v1::ServingSettings settings;
  settings.set_tp(static_cast<int>(replica.mesh().tp));
  settings.set_pp(static_cast<int>(replica.mesh().pp));
  settings.set_ep(static_cast<int>(replica.mesh().ep));
  settings.set_attention_dp(static_cast<int>(replica.mesh().attention_dp));
  settings.set_max_batch(static_cast<int>(replica.policy().max_batch));
  settings.set_max_batched_tokens(static_cast<int>(replica.policy().max_batched_tokens));
  settings.set_kv_fraction(replica.kv_fraction());
  return settings;
}

}  // namespace costd
