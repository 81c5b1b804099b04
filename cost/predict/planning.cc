#include "cost/predict/planning.h"

#include <algorithm>
#include <cmath>

#include "base/quantiles.h"
#include "base/text.h"
#include "cost/predict/clusters.h"
#include "cost/predict/plan_fixes.h"
#include "cost/predict/program_cost.h"
#include "cost/predict/stored_plans.h"
#include "cost/training/plan_trace.h"
#include "cost/training/risk.h"

namespace costd {
namespace {

using parallel::EstimatedPlan;

constexpr int kDefaultPlans = 100;
constexpr int kMaxPlans = 10'000;
// For a model, or a choice, unlike those of the runs that the constants come from.
constexpr double kUnlikeModelSigma = 0.25;
constexpr double kUnlikeChoiceSigma = 0.1;
constexpr double kMicrosecondsInAnHour = 3600e6;

int64_t RoundedBytes(double bytes) { return std::llround(std::min(bytes, 1e18)); }

class PlanWriter {
 public:
  PlanWriter(const PlanJob& job, const std::vector<ObservedPlan>& observed, double sigma_scale)
      : job_(job), problem_(job.problem()), observed_(observed), sigma_scale_(sigma_scale) {}

  // A plan that was measured has that time.
  void UseMeasurements(std::vector<EstimatedPlan>& plans) const {
    for (EstimatedPlan& estimated : plans) {
      const std::vector<double> repeats = Repeats(estimated);
      if (repeats.empty()) continue;
      parallel::StepTime::Split& time = estimated.time;
      const double scale = Quantile(repeats, 0.5) / time.total_us();
      for (double* part : {&time.compute_us, &time.communication_us, &time.bubble_us})
        *part *= scale;
      estimated.expected_us = time.total_us();
    }
    const auto others = std::ranges::find(plans, false, &EstimatedPlan::fits);
    std::ranges::stable_sort(plans.begin(), others, {}, &EstimatedPlan::expected_us);
  }

  v1::ParallelPlan Write(const EstimatedPlan& estimated, const EstimatedPlan& best) const {
    v1::ParallelPlan message = Choices(estimated);
    const double time_us = estimated.time.total_us();
    const bool is_measured = !Repeats(estimated).empty();
    const double sigma = is_measured ? RepeatSigma(/*on_gpu=*/true) : SigmaOf(estimated);
    const auto samples = static_cast<double>(problem_.global_batch);
    const auto devices = static_cast<double>(estimated.plan.devices());
    *message.mutable_time_us() = Around(time_us, sigma);
    const bool analytic =
        estimated.is_analytic || estimated.model->bases.contains(Basis::kRoofline);
    message.set_source(is_measured ? v1::SOURCE_MEASURED
                       : analytic  ? v1::SOURCE_ANALYTIC
                                   : v1::SOURCE_LEARNED);
    message.set_compute_us(estimated.time.compute_us);
    message.set_communication_us(estimated.time.communication_us);
    message.set_bubble_us(estimated.time.bubble_us);
    message.set_expected_us(estimated.expected_us);
    *message.mutable_samples_per_second() = Around(1e6 * samples / time_us, sigma);
    const double tokens = samples * static_cast<double>(job_.tokens_per_sample());
    if (tokens > 0) *message.mutable_tokens_per_second() = Around(1e6 * tokens / time_us, sigma);
    if (const v1::PlanRequest& request = job_.request(); request.tokens() > 0) {
      const double hours = std::ceil(request.tokens() / tokens) * time_us / kMicrosecondsInAnHour;
      *message.mutable_hours() = Around(hours, sigma);
      if (request.price() > 0)
        *message.mutable_cost() = Around(hours * devices * request.price(), sigma);
    }
    message.set_mfu(PassesOfFlops() * problem_.facts.flops_per_sample * samples / time_us /
                    devices / job_.times().target().spec().FlopsPerUs(job_.dtype()));
    SetMemory(estimated, message);
    message.set_too_close_to_call(estimated.fits && &estimated != &best &&
                                  std::log(estimated.expected_us / best.expected_us) <
                                      calibration_.RunsOf(*problem_.framework).margin);
    return message;
  }

  // The most important come first.
  std::vector<std::string> Notices(const EstimatedPlan& best) const {
    const parallel::Plan& plan = best.plan;
    std::vector<std::string> notices;
    if (best.fits && best.memory.total() > 0.9 * problem_.cluster.memory_bytes)
      notices.emplace_back(
          "the first plan leaves under 10% of the memory free, which fragmentation may take");
    if (const std::vector<std::string> keys = Lacking(plan); !keys.empty())
      notices.push_back(fmt::format("{} itself does not run {}; --engine names another framework",
                                    job_.engine().name, Join(keys, ",")));
    if (plan.offload)
      notices.push_back(fmt::format("offload takes about {} of the host's memory for each device",
                                    FormatBytes(RoundedBytes(best.memory.on_host))));
    if (plan.devices() < problem_.cluster.devices())
      notices.push_back(fmt::format("the plan uses {} of the {} devices", plan.devices(),
                                    problem_.cluster.devices()));
    if (problem_.fixed_batch)
      notices.push_back(
          fmt::format("the model's batch is fixed, so micro_batch is {}", *problem_.fixed_batch));
    if (plan.ep > 1 && !job_.request().only().has_imbalance())
      notices.emplace_back(
          "tokens are taken to spread evenly over the experts; if the busiest device gets 30% "
          "more, add --only imbalance=1.3");
    notices.insert(notices.end(), job_.notices().begin(), job_.notices().end());
    constexpr double kWorthHiding = 0.05;
    if (problem_.framework->code == parallel::LayerCode::kFused &&
        problem_.framework->interleaves && !problem_.pins.overlap &&
        best.time.communication_us > kWorthHiding * best.time.total_us() && !plan.overlap)
      notices.emplace_back(
          "collectives wait for the compute, as they do by default; --only overlap=1,tp_overlap=1 "
          "hides most of them");
    if (!IsLikeTheRuns(best) || !calibration_.HasSeen(job_.stack())) {
      notices.push_back(
          fmt::format("no published run is of such a model in this release of {}, on such a GPU "
                      "and in this precision, so "
                      "the interval is wider; --observed narrows it",
                      job_.engine().name));
    }
    if (best.is_analytic)
      notices.emplace_back(
          "communication rests on nominal bandwidths; `costctl import` nccl-tests output to use "
          "measured curves");
    std::ranges::move(NoticesFor(job_.times().target(), best.model->bases, "the kernels' time"),
                      std::back_inserter(notices));
    return notices;
  }

 private:
  static bool IsLikeTheRuns(const EstimatedPlan& estimated) {
    return estimated.model->repeats && estimated.model->has_attention;
  }

  // The pinned choices that the framework lacks.
  std::vector<std::string> Lacking(const parallel::Plan& plan) const {
    const parallel::Framework& framework = *problem_.framework;
    std::vector<std::string> keys;
    const auto check = [&](const char* key, int64_t value, bool has) {
      if (!has) keys.push_back(fmt::format("{}={}", key, value));
    };
    check("tp", plan.tp, plan.tp == 1 || framework.tensors);
    check("pp", plan.pp, plan.pp == 1 || framework.pipelines);
    check("cp", plan.cp, plan.cp == 1 || framework.contexts);
    check("ep", plan.ep, plan.ep == 1 || framework.experts);
    check("zero", plan.zero,
          plan.zero == 0 || std::ranges::count(framework.zero_stages, plan.zero) > 0);
    return keys;
  }

  // Frozen weights have no gradients, and the first layers no backward pass if they are frozen.
  double PassesOfFlops() const {
    const auto& training = job_.request().workload().training();
    const double frozen =
        static_cast<double>(training.frozen_layers()) / static_cast<double>(problem_.facts.layers);
    return 1 + (training.lora_rank() > 0 ? 1 : 2) * std::max(1 - frozen, 0.0);
  }

  std::vector<double> Repeats(const EstimatedPlan& estimated) const {
    return observed_.empty() ? std::vector<double>()
                             : RepeatsOf(job_.KeyOf(estimated.plan), observed_);
  }

  // The held-out runs' error holds that of their own device's kernels.
  double SigmaOf(const EstimatedPlan& estimated) const {
    const bool usual = !estimated.plan.gpipe && job_.times().element_bytes() == 2;
    const bool has_runs =
        calibration_.offsets.contains(job_.stack().architecture) && IsLikeTheRuns(estimated);
    return sigma_scale_ *
           std::hypot(std::hypot(SigmaOfStep(calibration_, job_.stack(), estimated.sigma_of_terms),
                                 has_runs ? 0 : estimated.model->kernel_sigma),
                      usual ? 0 : kUnlikeChoiceSigma,
                      IsLikeTheRuns(estimated) ? 0 : kUnlikeModelSigma);
  }

  void SetMemory(const EstimatedPlan& estimated, v1::ParallelPlan& message) const {
    message.set_peak_bytes(RoundedBytes(estimated.memory.total()));
    message.set_allocated_bytes(RoundedBytes(estimated.memory.allocated()));
    v1::PlanMemory& memory = *message.mutable_memory();
    memory.set_weight_bytes(RoundedBytes(estimated.memory.weights));
    memory.set_gradient_bytes(RoundedBytes(estimated.memory.gradients));
    memory.set_optimizer_bytes(RoundedBytes(estimated.memory.optimizer));
    memory.set_activation_bytes(RoundedBytes(estimated.memory.activations));
    memory.set_reserve_bytes(RoundedBytes(estimated.memory.reserve));
    message.set_fits(estimated.fits);
    if (!estimated.fits) message.set_why_not(WhyItDoesNotFit(estimated, problem_.cluster));
  }

  static v1::ParallelPlan Choices(const EstimatedPlan& estimated) {
    const parallel::Plan& plan = estimated.plan;
    v1::ParallelPlan message;
    SetChoices(plan, message);
    message.set_fp8(std::string(Name(plan.fp8)));
    message.set_micro_batches(plan.micro_batches);
    const parallel::Stages stages(*estimated.model, plan);
    for (const int64_t layers : stages.layers()) message.add_layers(static_cast<int>(layers));
    return message;
  }

  const PlanJob& job_;
  const parallel::Problem& problem_;
  const parallel::Calibration& calibration_ = parallel::Calibration::Builtin();
  const std::vector<ObservedPlan>& observed_;
  double sigma_scale_;
};

void AddSettings(const PlanJob& job, const EstimatedPlan& best, v1::PlanResponse& response) {
  const parallel::PlanToPrint plan =
      job.ToPrint(best.plan, parallel::Stages(*best.model, best.plan).layers());
  for (const parallel::SettingsFormat* format : parallel::SettingsFormats()) {
    v1::PlanSettings& message = *response.add_settings();
    message.set_format(format->name);
    if (const std::string obstacle = format->obstacle(plan); !obstacle.empty()) {
      message.set_refusal(
          fmt::format("{}'s settings cannot express {}; plan again with --format {}", format->name,
                      obstacle, format->name));
      continue;
    }
    const parallel::Settings settings = format->write(plan);
    message.set_text(settings.text);
    message.mutable_notices()->Assign(settings.notices.begin(), settings.notices.end());
    if (job.engine().format != format->name && job.engine().name != format->framework)
      message.add_notices(fmt::format(
          "the plan's time and memory are {}'s; leave out --engine for those of these settings",
          job.engine().name));
  }
}

void CheckTotals(const PlanJob& job) {
  const v1::PlanRequest& request = job.request();
  constexpr double kLargest = 1e18;
  for (const auto& [flag, value] :
       {std::pair("--tokens", request.tokens()), std::pair("--price", request.price())}) {
    if (std::isnan(value) || value < 0 || value > kLargest)
      BadInput("{} must be a positive number, up to {:g}", flag, kLargest);
  }
  if (request.price() > 0 && request.tokens() == 0)
    BadInput("a price needs the job's length; add --tokens");
  if (request.tokens() > 0 && job.tokens_per_sample() == 0)
    BadInput("the model reads no tokens; leave out --tokens");
}

}  // namespace

v1::PlanResponse PlanTraining(const Snapshot& snapshot, const ProgramSource& source,
                              const v1::PlanRequest& request) {
  if (request.limit() < 0 || request.limit() > kMaxPlans)
    BadInput("a reply can have 1 to {} plans", kMaxPlans);
  PlanJob job(snapshot, source, request);
  CheckTotals(job);
  const std::vector<ObservedPlan>& observed = StoredPlansFor(snapshot, job);
  PlanCorrection correction;
  if (!observed.empty()) {
    correction = CorrectPlan(job.SummaryOf(job.Rank(1).plans[0], parallel::Calibration::Builtin()),
                             observed);
    job.Correct(correction);
  }
  const size_t limit = request.limit() > 0 ? request.limit() : kDefaultPlans;
  // A plan that was measured may be better than its estimate's rank.
  parallel::Ranking ranking =
      job.Rank(observed.empty() ? limit : std::max<size_t>(limit, kDefaultPlans));
  const PlanWriter writer(job, observed, correction.sigma_scale);
  writer.UseMeasurements(ranking.plans);
  ranking.plans.resize(std::min(limit, ranking.plans.size()));
  const EstimatedPlan& best = ranking.plans.front();

  v1::PlanResponse response;
  if (!best.fits) {
    const std::vector<v1::PlanFix> fixes = FixesFor(snapshot, source, job);
    const std::string advice =
        !fixes.empty() ? "it fits with " + FixesText(fixes)
        : job.problem().pins.narrows_the_search()
            ? "pin less to see those that do"
            : "more devices do not help: make a sample smaller, or use a device with more memory";
    if (!job.problem().pins.narrows_the_search())
      BadInput("no plan fits. The smallest is {}, and {}; {}", ToString(best.plan),
               WhyItDoesNotFit(best, job.problem().cluster), advice);
    response.add_notices("no plan with these pins fits; " + advice);
    response.mutable_fixes()->Assign(fixes.begin(), fixes.end());
  }
  for (const EstimatedPlan& estimated : ranking.plans)
    *response.add_plans() = writer.Write(estimated, best);
  for (std::string& notice : writer.Notices(best)) response.add_notices(std::move(notice));
  *response.mutable_cluster() = MessageOf(job.problem().cluster);
  response.set_engine(job.engine().name);
  response.set_dtype(job.dtype());
  response.set_searched(static_cast<int>(ranking.searched));
  response.set_fitting(static_cast<int>(ranking.fitting));
  AddSettings(job, best, response);
  if (request.include_trace())
    response.set_trace(TraceOf(
        best.plan, parallel::StepTime(*best.model, best.plan,
                                      parallel::Stages(*best.model, best.plan), job.platform())));
  return response;
}

}  // namespace costd
