#include "cost/profiles/training_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/csv.h"
#include "base/error.h"
#include "base/quantiles.h"
#include "base/text.h"

namespace costd {
namespace {

constexpr std::string_view kMegatronStep = "elapsed time per iteration (ms):";
constexpr std::string_view kTitanStep = "tps: ";
constexpr std::string_view kTitanStart = "Trainer is initialized";
constexpr int64_t kLargestLoggedCount = 1 << 30;

bool Has(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

// Calls use(line, number), with a line's end written in any way.
template <typename Use>
void ForEachLine(std::string_view text, const Use& use) {
  int number = 0;
  ForEachPart(text, '\n', [&](std::string_view line) {
    ++number;
    ForEachPart(line, '\r', [&](std::string_view part) { use(part, number); });
  });
}

// Every rank may log a setting, and so may a run that was resumed. But a log of two different runs
// would mix their times.
class LoggedSettings {
 public:
  // The hint is for a log that lacks one.
  explicit LoggedSettings(std::string_view hint) : hint_(hint) {}

  void Note(const std::string& key, const std::string& value) {
    auto& [first, other] = values_.try_emplace(key, value, value).first->second;
    if (value != first) other = value;
  }

  // Empty if it is not set.
  std::string Text(std::string_view key) const {
    const auto entry = values_.find(key);
    if (entry == values_.end()) return "";
    const auto& [first, other] = entry->second;
    if (first != other)
      BadInput("{} is first {} and then {}; import each run's log by itself", key, first, other);
    return first == "None" ? "" : first;
  }

  bool Sets(std::string_view key) const { return !Text(key).empty(); }
  bool IsOn(std::string_view key) const { return Text(key) == "True"; }

  void Require(std::string_view key) const {
    if (!Sets(key)) BadInput("it does not tell its {}; {}", key, hint_);
  }

  int Count(std::string_view key) const {
    Require(key);
    const int64_t count = ParseInt(Text(key)).value_or(0);
    if (count < 1 || count > kLargestLoggedCount)
      BadInput("its {} is '{}'; it must be a whole number from 1", key, Text(key));
    return static_cast<int>(count);
  }

  int Count(std::string_view key, int fallback) const { return Sets(key) ? Count(key) : fallback; }

 private:
  std::string_view hint_;
  // The first value, and the last that differs from it or the same.
  std::map<std::string, std::pair<std::string, std::string>, std::less<>> values_;
};

// Its times would be learnt as those of a plan that it did not run.
[[noreturn]] void RefuseUnplanned(std::string_view what) {
  BadInput("the run has {}, which no plan has; import a run without it", what);
}

int Product(std::initializer_list<int> counts) {
  int64_t product = 1;
  for (const int count : counts) product = std::min(product * count, kLargestLoggedCount);
  return static_cast<int>(product);
}

// The first step compiles, and fills the allocator.
double TypicalStep(std::vector<double> times, std::string_view hint) {
  if (times.size() < 2) BadInput("it times fewer than two steps; {}", hint);
  times.erase(times.begin());
  return Quantile(std::move(times), 0.5);
}

void SetMegatronLayout(const LoggedSettings& arguments, v1::TrainingRun& run) {
  v1::PlanPins& only = *run.mutable_only();
  const int devices = arguments.Count("world_size");
  run.mutable_cluster()->set_devices(devices);
  only.set_tp(arguments.Count("tensor_model_parallel_size"));
  only.set_pp(arguments.Count("pipeline_model_parallel_size"));
  only.set_cp(arguments.Count("context_parallel_size", 1));
  only.set_micro_batch(arguments.Count("micro_batch_size"));
  only.set_interleave(arguments.Count("virtual_pipeline_model_parallel_size", 1));
  only.set_sequence_parallel(arguments.IsOn("sequence_parallel"));
  only.set_balance(arguments.Sets("pipeline_model_parallel_layout") ||
                   arguments.Sets("decoder_first_pipeline_num_layers") ||
                   arguments.Sets("decoder_last_pipeline_num_layers") ||
                   arguments.IsOn("account_for_loss_in_pipeline_split"));
  if (arguments.Sets("num_experts")) {
    only.set_ep(arguments.Count("expert_model_parallel_size", 1));
    only.set_expert_tp(arguments.Count("expert_tensor_parallel_size", only.tp()));
  }
  const std::string sharded =
      arguments.IsOn("use_megatron_fsdp") || arguments.IsOn("use_custom_fsdp")
          ? arguments.Text("data_parallel_sharding_strategy")
          : "";
  only.set_zero(arguments.IsOn("use_torch_fsdp2") || sharded == "optim_grads_params" ? 3
                : sharded == "optim_grads"                                           ? 2
                : arguments.IsOn("use_distributed_optimizer")                        ? 1
                                                                                     : 0);
  const int instances = arguments.Count("num_distributed_optimizer_instances", 1);
  if (only.zero() > 0)
    only.set_shard(std::max(devices / Product({only.tp(), only.pp(), instances}), 1));
}

void SetMegatronPins(const LoggedSettings& arguments, TrainingLog& log) {
  SetMegatronLayout(arguments, log.run);
  v1::PlanPins& only = *log.run.mutable_only();
  const std::string recompute = arguments.Text("recompute_granularity");
  only.set_recompute(recompute.empty() ? "none" : recompute);
  if (recompute == "full" && arguments.Text("recompute_method") == "block" &&
      Product({arguments.Count("recompute_num_layers"), only.pp(), only.interleave()}) <
          arguments.Count("num_layers"))
    RefuseUnplanned("recomputation of only some layers");
  if (arguments.Sets("fp4")) RefuseUnplanned("fp4");
  only.set_overlap(arguments.IsOn("overlap_grad_reduce") || only.zero() > 1);
  only.set_tp_overlap(arguments.IsOn("tp_comm_overlap"));
  only.set_offload(arguments.IsOn("optimizer_cpu_offload"));
  only.set_mtp(arguments.Text("mtp_num_layers") == "0" ? 0 : arguments.Count("mtp_num_layers", 0));
  if (Has(arguments.Text("cp_comm_type"), "a2a")) only.set_context("all_to_all");
  const bool is_unfused = Has(arguments.Text("attention_backend"), "unfused") ||
                          (arguments.Text("transformer_impl") != "transformer_engine" &&
                           !arguments.IsOn("use_flash_attn"));
  only.set_attention(is_unfused ? "unfused" : "flash");
  log.workload.set_dtype(arguments.Sets("fp8")    ? "f8"
                         : arguments.IsOn("fp16") ? "f16"
                         : arguments.IsOn("bf16") ? "bf16"
                                                  : "f32");
  const std::string recipe = arguments.Text("fp8_recipe");
  if (arguments.Sets("fp8") && (Has(recipe, "mxfp8") || Has(recipe, "blockwise")))
    only.set_fp8("block");
  (*log.workload.mutable_dims())["seq"] = arguments.Count("seq_length");
}

TrainingLog ReadMegatronLog(std::string_view text) {
  static const RE2 argument(R"((?:^|\s)([a-z_0-9]+) \.{3,} (.*?)\s*$)");
  static const RE2 step(
      R"(elapsed time per iteration \(ms\): *([0-9.]+) \|.*global batch size: *(\d+) \|)");
  TrainingLog log;
  log.workload.set_engine("megatron");
  const std::string joined =
      "Megatron's first rank prints the arguments and its last the times, so join their logs";
  LoggedSettings arguments(joined);
  // By the global batch, which may ramp up. The last is the run's own.
  std::map<int64_t, std::vector<double>> times;
  ForEachLine(text, [&](std::string_view line, int number) {
    std::string key;
    std::string value;
    double milliseconds = 0;
    if (int64_t batch = 0;
        Has(line, kMegatronStep) && RE2::PartialMatch(line, step, &milliseconds, &batch)) {
      times[batch].push_back(1000 * milliseconds);
      log.run.set_global_batch(batch);
      log.line = number;
    } else if (Has(line, " ...") && RE2::PartialMatch(line, argument, &key, &value)) {
      arguments.Note(key, value);
    }
  });
  // An argument that was cut off would be taken for one that is not set.
  if (!Has(text, "- arguments -"))
    BadInput("it lacks the start of its table of arguments; {}", joined);
  SetMegatronPins(arguments, log);
  log.step_us = TypicalStep(times[log.run.global_batch()],
                            log.line == 0 ? joined : "run it for longer, or lower --log-interval");
  return log;
}

// Older releases list the mesh's names and then its sizes.
void NoteMesh(std::string_view line, LoggedSettings& values) {
  static const RE2 assigned(R"((\w+)=(\d+))");
  static const RE2 listed(R"(mesh with \[(.*)\], \[(.*)\])");
  std::string names;
  std::string sizes;
  values.Note("device mesh", "built");
  if (!RE2::PartialMatch(line, listed, &names, &sizes)) {
    while (RE2::FindAndConsume(&line, assigned, &names, &sizes)) values.Note(names, sizes);
    return;
  }
  std::erase_if(names, [](char letter) { return letter == '\'' || letter == ' '; });
  const std::vector<std::string> keys = Split(names, ',');
  const std::vector<std::string> counts = Split(sizes, ',');
  for (size_t at = 0; at < std::min(keys.size(), counts.size()); ++at)
    values.Note(keys[at], std::string(Trim(counts[at])));
}

std::string TitanRecompute(const LoggedSettings& values) {
  const std::string mode = values.Text("activation checkpointing");
  if (mode == "memory_budget") RefuseUnplanned("recomputation to a memory budget");
  if (mode != "selective") return mode.empty() ? "none" : mode;
  // Only a log with job.print_config tells this.
  if (ParseInt(values.Text("selective_ac_option")).value_or(0) > 1)
    RefuseUnplanned("recomputation of only some layers");
  return values.Text("selective_ac_option") == "1" ? "full" : "per_op";
}

void SetTitanPins(std::string_view text, const LoggedSettings& values, TrainingLog& log) {
  values.Require("device mesh");
  v1::PlanPins& only = *log.run.mutable_only();
  const int shards = Product({values.Count("dp_shard", 1), values.Count("dp_shard_mod_ep", 1),
                              values.Count("dp_shard_in_ep", 1)});
  only.set_dp(Product({values.Count("dp_replicate", 1), shards}));
  only.set_tp(values.Count("tp", 1));
  only.set_pp(values.Count("pp", 1));
  only.set_cp(values.Count("cp", 1));
  const int shard = Product({shards, only.cp()});
  only.set_zero(shard == 1 ? 0 : only.pp() > 1 ? 1 : 3);
  if (shard > 1) only.set_shard(shard);
  only.set_sequence_parallel(only.tp() > 1);
  only.set_ep(values.Count("ep", 1));
  // Without ep, experts are divided as all else is. The model's arguments tell if it has any.
  if (only.ep() > 1) {
    only.set_expert_tp(values.Count("etp", 1));
  } else if (Has(text, "\"moe_args\"") && !Has(text, "\"moe_enabled\": false")) {
    only.set_expert_tp(only.tp());
  }
  log.run.mutable_cluster()->set_devices(Product({only.dp(), only.tp(), only.pp(), only.cp()}));
  const int batch = values.Count("local batch size");
  if (only.pp() > 1) values.Require("microbatches");
  only.set_micro_batch(std::max(batch / values.Count("microbatches", 1), 1));
  only.set_interleave(std::max(values.Count("stages", 1) / only.pp(), 1));
  only.set_recompute(TitanRecompute(values));
  const std::string schedule = Lowercase(values.Text("pipeline schedule"));
  if (schedule == "gpipe") {
    only.set_schedule(schedule);
  } else if (!schedule.empty() && !schedule.ends_with("1f1b")) {
    RefuseUnplanned("the schedule " + values.Text("pipeline schedule"));
  }
  only.set_compile(Has(text, "with torch.compile"));
  only.set_tp_overlap(Has(text, "Async TP") || Has(text, "Async Tensor Parallelism"));
  only.set_offload(Has(text, "Applied CPU Offloading"));
  const bool is_mx = Has(text, "MX training active");
  log.workload.set_dtype(is_mx || Has(text, "Swapped to Float8Linear") ? "f8" : "bf16");
  if (log.workload.dtype() == "f8")
    only.set_fp8(is_mx ? "block" : Has(text, "with recipe rowwise") ? "row" : "tensor");
  log.run.set_global_batch(values.Count("global batch size"));
  (*log.workload.mutable_dims())["seq"] = values.Count("sequence length");
}

TrainingLog ReadTitanLog(std::string_view text) {
  static const RE2 size("(local batch size|global batch size|sequence length) (\\d+)");
  static const RE2 pipeline(R"(schedule (\S+) with (\d+) microbatches and (\d+) stages)");
  static const RE2 recompute(R"(Applied (\w+) activation checkpointing)");
  static const RE2 selection(R"re("selective_ac_option": "(\w+)")re");
  static const RE2 device("capacity: (.+) with [0-9.]+GiB memory");
  static const RE2 step(R"(step: *(\d+) .*tps: ([0-9,]+) )");
  TrainingLog log;
  log.workload.set_engine("fsdp2");
  LoggedSettings values("import the whole log of rank 0, from its start");
  // Tokens a second on one device, by step, as several ranks may log it.
  std::map<int64_t, double> rates;
  ForEachLine(text, [&](std::string_view line, int number) {
    std::string first;
    std::string second;
    std::string third;
    if (int64_t at = 0; Has(line, kTitanStep) && !Has(line, "validate") &&
                        RE2::PartialMatch(line, step, &at, &first)) {
      std::erase(first, ',');
      rates[at] = ParseNumber(first).value_or(0);
      log.line = number;
    } else if (Has(line, kTitanStart)) {
      while (RE2::FindAndConsume(&line, size, &first, &second)) values.Note(first, second);
    } else if (Has(line, "device mesh with")) {
      NoteMesh(line, values);
    } else if (Has(line, "microbatches") &&
               RE2::PartialMatch(line, pipeline, &first, &second, &third)) {
      values.Note("pipeline schedule", first);
      values.Note("microbatches", second);
      values.Note("stages", third);
    } else if (Has(line, "Applied") && RE2::PartialMatch(line, recompute, &first)) {
      values.Note("activation checkpointing", first);
    } else if (Has(line, "selective_ac_option") && RE2::PartialMatch(line, selection, &first)) {
      values.Note("selective_ac_option", first);
    } else if (Has(line, "capacity: ") && RE2::PartialMatch(line, device, &first)) {
      log.workload.set_device(first);
    }
  });
  if (Has(text, "tokens per DP rank"))
    BadInput(
        "it is of torchtitan 0.3 or later, whose log does not tell the plan; give its step's time "
        "to `costctl plan --observed`");
  SetTitanPins(text, values, log);
  const double tokens = static_cast<double>(log.run.global_batch()) *
                        static_cast<double>(log.workload.dims().at("seq")) /
                        log.run.cluster().devices();
  std::vector<double> times;
  for (const auto& [at, rate] : rates) times.push_back(1e6 * tokens / std::max(rate, 1.0));
  log.step_us = TypicalStep(std::move(times), "run it for longer, or lower metrics.log_freq");
  return log;
}

}  // namespace

bool IsTrainingLog(std::string_view text) {
  return Has(text, kMegatronStep) || Has(text, "end of arguments ---") || Has(text, kTitanStart) ||
         (Has(text, "[titan]") && Has(text, kTitanStep));
}

TrainingLog ReadTrainingLog(std::string_view text) {
  // A log that was copied from a web page has spaces that do not break.
  std::string plain(text);
  RE2::GlobalReplace(&plain, R"(\x{A0})", " ");
  const bool is_titan = Has(plain, kTitanStart) || Has(plain, "[titan]");
  return is_titan ? ReadTitanLog(plain) : ReadMegatronLog(plain);
}

}  // namespace costd
