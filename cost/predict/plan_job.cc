#include "cost/predict/plan_job.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/work.h"
#include "cost/kernel/signature_text.h"
#include "cost/predict/clusters.h"
#include "cost/predict/estimate.h"
#include "cost/predict/workload.h"
#include "cost/training/risk.h"

namespace costd {
namespace {

constexpr int64_t kLargestGlobalBatch = int64_t{1} << 30;
// The share of a known stack's sigma that all its plans have in common, at one site.
constexpr double kLeastSharedSigma = 0.02;
constexpr double kOwnShare = 0.95;

// False if the text is empty.
bool IsSecondOf(const char* key, const std::string& text, const char* first, const char* second) {
  if (!text.empty() && Lowercase(text) != first && Lowercase(text) != second)
    BadInput("{} is '{}'; use {} or {}", key, text, first, second);
  return Lowercase(text) == second;
}

bool IsInFp8(const v1::Workload& workload) { return CanonicalDType(workload.dtype()) == "f8"; }

parallel::Plan UnsearchedChoices(const v1::PlanRequest& request) {
  constexpr double kMaxImbalance = 64;
  const v1::PlanPins& only = request.only();
  parallel::Plan plan{
      .imbalance = only.has_imbalance() ? only.imbalance() : 1,
      .exchanges_heads = IsSecondOf("context", only.context(), "ring", "all_to_all"),
      .gpipe = IsSecondOf("schedule", only.schedule(), "1f1b", "gpipe"),
      .flash = !IsSecondOf("attention", only.attention(), "flash", "unfused"),
      .tp_overlap = only.tp_overlap(),
      .compile = only.compile(),
      .offload = only.offload()};
  if (std::isnan(plan.imbalance) || plan.imbalance < 1 || plan.imbalance > kMaxImbalance)
    BadInput("imbalance is {}; it must be from 1 to {}", plan.imbalance, kMaxImbalance);
  if (!plan.flash && only.cp() > 1) BadInput("cp={} needs attention=flash", only.cp());
  if (IsInFp8(request.workload())) {
    plan.fp8 = only.fp8().empty() ? parallel::Fp8::kTensor : parallel::Fp8Named(only.fp8());
  } else if (!only.fp8().empty()) {
    BadInput("fp8={} needs --dtype f8", only.fp8());
  }
  return plan;
}

parallel::Pins PinsOf(const v1::PlanRequest& request) {
  const v1::PlanPins& only = request.only();
  const auto size = [](const char* key, bool given, int value) -> std::optional<int64_t> {
    if (!given) return std::nullopt;
    if (value < 1 || value > parallel::kMaxDevices)
      BadInput("{} is {}; it must be from 1 to {}", key, value, parallel::kMaxDevices);
    return value;
  };
  parallel::Pins pins{
      .dp = size("dp", only.has_dp(), only.dp()),
      .tp = size("tp", only.has_tp(), only.tp()),
      .pp = size("pp", only.has_pp(), only.pp()),
      .cp = size("cp", only.has_cp(), only.cp()),
      .ep = size("ep", only.has_ep(), only.ep()),
      .expert_tp = size("expert_tp", only.has_expert_tp(), only.expert_tp()),
      .shard = size("shard", only.has_shard(), only.shard()),
      .micro_batch = size("micro_batch", only.has_micro_batch(), only.micro_batch()),
      .interleave = size("interleave", only.has_interleave(), only.interleave()),
      .base = UnsearchedChoices(request)};
  // These three have always told all of a plan's devices.
  if (pins.dp && pins.tp && pins.pp && !pins.cp) pins.cp = 1;
  if (only.zero() < 0 || only.zero() > 3)
    BadInput("zero is {}; it must be 0, 1, 2 or 3", only.zero());
  if (only.has_zero()) pins.zero = only.zero();
  if (!only.recompute().empty()) pins.recompute = parallel::RecomputeNamed(only.recompute());
  if (only.has_sequence_parallel()) pins.sequence_parallel = only.sequence_parallel();
  if (only.has_overlap()) pins.overlap = only.overlap();
  if (only.has_balance()) pins.balance = only.balance();
  if (only.mtp() < 0) BadInput("mtp cannot be negative");
  return pins;
}

bool IsTuned(const v1::Workload& workload) {
  return workload.training().lora_rank() != 0 || workload.training().frozen_layers() != 0;
}

parallel::Problem ProblemOf(const Snapshot& snapshot, const v1::PlanRequest& request,
                            const parallel::Framework& engine, std::vector<std::string>& notices) {
  if (request.global_batch() < 0 || request.global_batch() > kLargestGlobalBatch)
    BadInput("the global batch is {}; it must be from 1 to {}", request.global_batch(),
             kLargestGlobalBatch);
  v1::Cluster cluster = request.cluster();
  if (!request.workload().device().empty()) cluster.set_device(request.workload().device());
  parallel::Problem problem{.cluster = ClusterOf(snapshot, cluster, notices),
                            .global_batch = request.global_batch(),
                            .pins = PinsOf(request)};
  if (problem.global_batch == 0) {
    problem.global_batch = problem.cluster.devices() * problem.pins.micro_batch.value_or(1);
    notices.push_back(
        fmt::format("the global batch is {}; set it with --global-batch", problem.global_batch));
  }
  problem.framework = ImplementationOf(engine, problem.pins.base.flash);
  if (engine.name == "fsdp2" && std::exchange(problem.pins.overlap, std::nullopt) == false)
    notices.emplace_back("FSDP2 always overlaps its collectives, so overlap=0 is left aside");
  return problem;
}

// All but the layers' matmuls are in bf16.
v1::Workload WithoutFp8(v1::Workload workload) {
  if (IsInFp8(workload)) workload.set_dtype("bf16");
  workload.mutable_training();
  return workload;
}

Program StepOf(const ProgramSource& source, const v1::PlanRequest& request,
               const parallel::Framework& framework) {
  const v1::Workload workload = WithoutFp8(request.workload());
  ImportOptions options = ImportOptionsOf(workload);
  options.folds = CanFold(workload);
  if (request.only().has_mtp()) {
    options.mtp_layers = request.only().mtp();
  } else if (framework.predicts_later && !IsTuned(workload)) {
    options.mtp_layers.reset();
  }
  Program step = ImportProgram(source.format, source.bytes, options);
  AddTrainingStep(step, TrainingOf(workload));
  // A search takes a second or so, and holds about as much as one estimate.
  ExpectWork({1, WorkOfEstimating(step.nodes.size()).bytes});
  std::optional<Program> completed = WithPieces(step, workload);
  return completed ? std::move(*completed) : std::move(step);
}

// An f32 checkpoint is trained in mixed precision too, as frameworks do.
Precision TrainingPrecision(const DeviceSpec& spec, const v1::Workload& workload,
                            const Program& step, std::vector<std::string>& notices) {
  if (IsInFp8(workload) && !spec.Computes("f8"))
    BadInput("{} has no fp8 arithmetic; use --dtype bf16, or another device", spec.id);
  if (!workload.dtype().empty() || IsHalf(step.checkpoint_dtype))
    return PrecisionOn(spec, WithoutFp8(workload), step.checkpoint_dtype, notices);
  const DType dtype = spec.Computes("bf16")  ? DType::kBF16
                      : spec.Computes("f16") ? DType::kF16
                                             : DType::kF32;
  notices.push_back(
      fmt::format("it is planned in {}; --dtype sets another precision", Name(dtype)));
  return {dtype};
}

std::vector<BoundInput> InputsOf(const Program& step, const v1::Workload& workload) {
  // These would say that the batch was left unbound.
  std::vector<std::string> notices;
  return BindInputs(step, BindingsOf(workload), notices);
}

}  // namespace

const parallel::Framework& EngineOf(const v1::PlanRequest& request) {
  const v1::Workload& workload = request.workload();
  if (!workload.engine().empty()) return parallel::FrameworkNamed(workload.engine());
  if (!request.format().empty())
    return parallel::FrameworkNamed(parallel::SettingsFormatNamed(request.format()).framework);
  return parallel::FrameworkNamed(
      IsTuned(workload) || request.cluster().devices() == 1 ? "transformers" : "megatron");
}

PlanJob::PlanJob(const Snapshot& snapshot, const ProgramSource& source, v1::PlanRequest request)
    : request_(std::move(request)),
      is_config_(source.format == v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG),
      engine_(EngineOf(request_)),
      problem_(ProblemOf(snapshot, request_, engine_, notices_)),
      target_(snapshot.Find(Target{.device = problem_.cluster.device})),
      step_(StepOf(source, request_, *problem_.framework)),
      times_(snapshot.estimator(), target_,
             TrainingPrecision(target_.spec(), request_.workload(), step_, notices_)),
      network_(problem_.cluster, snapshot.CurvesOf(problem_.cluster.device, problem_.cluster.name)),
      machine_{evaluator_, no_files_, scope_, RequireSmallDecision},
      sharder_(step_, InputsOf(step_, request_.workload()), problem_.framework->code, machine_,
               times_) {
  problem_.fixed_batch = sharder_.fixed_batch();
  if (!problem_.fixed_batch && request_.workload().dims().contains("batch"))
    notices_.emplace_back("a plan sets the batch itself; to pin it, use --only micro_batch=N");
  problem_.facts =
      sharder_.FactsAt(problem_.fixed_batch.value_or(problem_.pins.micro_batch.value_or(1)));
  stack_ = {ReleaseOf(*problem_.framework, request_.workload().engine_version()),
            target_.spec().architecture, IsInFp8(request_.workload()), problem_.facts.experts > 0};
  constants_ = parallel::Calibration::Builtin().ConstantsOf(stack_);
  if (request_.format().empty()) return;
  problem_.obstacle = [&format = parallel::SettingsFormatNamed(request_.format()),
                       like = ToPrint(problem_.pins.base, {})](const parallel::Plan& plan) mutable {
    like.plan = plan;
    const std::string obstacle = format.obstacle(like);
    return obstacle.empty() ? ""
                            : fmt::format("{}'s settings cannot express {}", format.name, obstacle);
  };
}

void PlanJob::Correct(const PlanCorrection& correction) {
  constants_ = Scaled(constants_, correction.scales);
}

parallel::EstimatedPlan PlanJob::OnlyPlan() {
  const parallel::Ranking ranking = Rank(2);
  if (ranking.plans.size() > 1)
    BadInput(
        "a measured time is of one plan, and the pins leave {}, such as {} and {}; pin all that "
        "the run had with --only",
        ranking.searched, ToString(ranking.plans[0].plan), ToString(ranking.plans[1].plan));
  return ranking.plans[0];
}

PlanSummary PlanJob::KeyOf(const parallel::Plan& plan) const {
  const v1::Workload& workload = request_.workload();
  const parallel::Cluster& cluster = problem_.cluster;
  return {
      .device = cluster.device,
      .engine = std::string(problem_.framework->name),
      .cluster = cluster.name,
      .settings = fmt::format("{} {}", workload.engine_version(), dtype()),
      .program_id = workload.program_id(),
      .plan = fmt::format("{} {} {} {} {} {} {:d}{:d}{:d}{:d}{:d}{:d}{:d}{:d} {} {} {} {}",
                          costd::KeyOf(WithoutFp8(workload), step_), step_.inputs.size(),
                          ToString(plan), plan.micro_batches, Name(plan.fp8), plan.imbalance,
                          plan.exchanges_heads && plan.cp > 1, plan.gpipe, plan.flash, plan.overlap,
                          plan.tp_overlap && plan.tp > 1, plan.compile, plan.offload, plan.balance,
                          cluster.devices_per_node, cluster.link_domain,
                          cluster.intra_node_gb_per_s, cluster.inter_node_gb_per_s)};
}

PlanSummary PlanJob::SummaryOf(const parallel::EstimatedPlan& estimated,
                               const parallel::Calibration& calibration) const {
  constexpr double kNudge = 0.01;
  const parallel::Stages stages(*estimated.model, estimated.plan);
  const parallel::Constants usual = calibration.ConstantsOf(stack_);
  const auto time_with = [&](const parallel::Constants& constants) {
    return parallel::StepTime(*estimated.model, estimated.plan, stages,
                              {stack_, constants, network_})
        .Play()
        .total_us();
  };
  PlanSummary summary = KeyOf(estimated.plan);
  summary.time_us = time_with(usual);
  for (size_t kind = 0; kind < PlanSummary::kKinds; ++kind) {
    PlanCorrection nudged;
    nudged.scales.at(kind) += kNudge;
    summary.kinds_us.at(kind) =
        std::max(time_with(Scaled(usual, nudged.scales)) - summary.time_us, 0.0) / kNudge;
  }
  const double sigma = SigmaOfStep(calibration, stack_, estimated.sigma_of_terms);
  summary.own_sigma =
      kOwnShare * calibration.RunsOf(*problem_.framework).scale * estimated.sigma_of_terms;
  summary.shared_sigma =
      std::max(std::sqrt(sigma * sigma - std::pow(summary.own_sigma, 2)), kLeastSharedSigma);
  return summary;
}

parallel::PlanToPrint PlanJob::ToPrint(const parallel::Plan& plan,
                                       std::vector<int64_t> layers) const {
  const std::string optimizer = TrainingOf(request_.workload()).optimizer;
  return {.plan = plan,
          .framework = *problem_.framework,
          .layers = std::move(layers),
          .dtype = times_.dtype(),
          .architecture = stack_.architecture,
          .positions = tokens_per_sample(),
          .mtp_layers = std::ranges::count_if(
              step_.inputs,
              [&](const ProgramInput& input) {
                const std::string& name = step_.values[input.value].name;
                return is_config_ && name.starts_with("mtp") && name.ends_with(".labels");
              }),
          .has_experts = stack_.experts,
          .has_latent_attention = std::ranges::any_of(step_.values,
                                                      [](const Value& value) {
                                                        return value.name.find("attention.kv_up") !=
                                                               std::string::npos;
                                                      }),
          .optimizer = optimizer.empty() ? step_.default_optimizer : optimizer,
          .is_tuned = IsTuned(request_.workload())};
}

}  // namespace costd
