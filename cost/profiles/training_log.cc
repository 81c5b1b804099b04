#include "cost/profiles/training_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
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

using Values = std::map<std::string, std::string, std::less<>>;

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

// Every rank may log a setting, but a log of two runs would mix their times.
void Note(Values& values, const std::string& key, const std::string& value) {
  static const std::vector<std::string> sizes = {"world_size",
                                                 "micro_batch_size",
                                                 "seq_length",
                                                 "tensor_model_parallel_size",
                                                 "pipeline_model_parallel_size",
                                                 "tp",
                                                 "pp",
                                                 "dp_shard",
                                                 "sequence length",
                                                 "local batch size"};
  const auto [entry, is_new] = values.try_emplace(key, value);
  if (entry->second != value && std::ranges::count(sizes, key) > 0)
    BadInput("{} is first {} and then {}; import each run's log by itself", key, entry->second,
             value);
}

int Count(const Values& values, std::string_view key, int fallback = 0) {
  const auto entry = values.find(key);
  if (entry == values.end() || entry->second == "None") {
    if (fallback == 0)
      BadInput("it does not tell {}; import the whole log of rank 0, from its start", key);
    return fallback;
  }
  const int64_t count = ParseInt(entry->second).value_or(0);
  if (count < 1 || count > kLargestLoggedCount)
    BadInput("its {} is '{}'; it must be a whole number from 1", key, entry->second);
  return static_cast<int>(count);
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

void SetMegatronPins(const Values& arguments, TrainingLog& log) {
  const auto text = [&](std::string_view key) {
    const auto entry = arguments.find(key);
    return entry == arguments.end() || entry->second == "None" ? "" : entry->second;
  };
  const auto is_on = [&](std::string_view key) { return text(key) == "True"; };
  v1::PlanPins& only = *log.run.mutable_only();
  log.run.mutable_cluster()->set_devices(Count(arguments, "world_size"));
  only.set_tp(Count(arguments, "tensor_model_parallel_size"));
  only.set_pp(Count(arguments, "pipeline_model_parallel_size"));
  only.set_cp(Count(arguments, "context_parallel_size", 1));
  only.set_micro_batch(Count(arguments, "micro_batch_size"));
  only.set_interleave(Count(arguments, "virtual_pipeline_model_parallel_size", 1));
  only.set_sequence_parallel(is_on("sequence_parallel"));
  if (!text("num_experts").empty()) {
    only.set_ep(Count(arguments, "expert_model_parallel_size", 1));
    only.set_expert_tp(Count(arguments, "expert_tensor_parallel_size", only.tp()));
  }
  const std::string sharded = is_on("use_megatron_fsdp") || is_on("use_custom_fsdp")
                                  ? text("data_parallel_sharding_strategy")
                                  : "";
  only.set_zero(is_on("use_torch_fsdp2") || sharded == "optim_grads_params" ? 3
                : sharded == "optim_grads"                                  ? 2
                : is_on("use_distributed_optimizer")                        ? 1
                                                                            : 0);
  only.set_recompute(text("recompute_granularity").empty() ? "none"
                                                           : text("recompute_granularity"));
  only.set_overlap(is_on("overlap_grad_reduce") || only.zero() > 1);
  only.set_tp_overlap(is_on("tp_comm_overlap"));
  only.set_offload(is_on("optimizer_cpu_offload"));
  only.set_mtp(text("mtp_num_layers") == "0" || text("mtp_num_layers").empty()
                   ? 0
                   : Count(arguments, "mtp_num_layers"));
  if (Has(text("cp_comm_type"), "a2a")) only.set_context("all_to_all");
  const bool is_unfused =
      Has(text("attention_backend"), "unfused") ||
      (text("transformer_impl") != "transformer_engine" && !is_on("use_flash_attn"));
  only.set_attention(is_unfused ? "unfused" : "flash");
  log.workload.set_dtype(!text("fp8").empty() ? "f8"
                         : is_on("fp16")      ? "f16"
                         : is_on("bf16")      ? "bf16"
                                              : "f32");
  if (!text("fp8").empty() &&
      (Has(text("fp8_recipe"), "mxfp8") || Has(text("fp8_recipe"), "blockwise")))
    only.set_fp8("block");
  (*log.workload.mutable_dims())["seq"] = Count(arguments, "seq_length");
}

TrainingLog ReadMegatronLog(std::string_view text) {
  static const RE2 argument(R"((?:^|\s)([a-z_0-9]+) \.{3,} (.*?)\s*$)");
  static const RE2 step(
      R"(elapsed time per iteration \(ms\): *([0-9.]+).*global batch size: *(\d+))");
  TrainingLog log;
  log.workload.set_engine("megatron");
  Values arguments;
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
      Note(arguments, key, value);
    }
  });
  SetMegatronPins(arguments, log);
  log.step_us =
      TypicalStep(times[log.run.global_batch()], "run it for longer, or lower --log-interval");
  return log;
}

// Older releases list the mesh's names and then its sizes.
void NoteMesh(std::string_view line, Values& values) {
  static const RE2 assigned(R"((\w+)=(\d+))");
  static const RE2 listed(R"(mesh with \[(.*)\], \[(.*)\])");
  std::string names;
  std::string sizes;
  if (!RE2::PartialMatch(line, listed, &names, &sizes)) {
    while (RE2::FindAndConsume(&line, assigned, &names, &sizes)) Note(values, names, sizes);
    return;
  }
  std::erase_if(names, [](char letter) { return letter == '\'' || letter == ' '; });
  const std::vector<std::string> keys = Split(names, ',');
  const std::vector<std::string> counts = Split(sizes, ',');
  for (size_t at = 0; at < std::min(keys.size(), counts.size()); ++at)
    Note(values, keys[at], std::string(Trim(counts[at])));
}

void SetTitanPins(std::string_view text, const Values& values, TrainingLog& log) {
  v1::PlanPins& only = *log.run.mutable_only();
  const int shards = Product({Count(values, "dp_shard", 1), Count(values, "dp_shard_mod_ep", 1),
                              Count(values, "dp_shard_in_ep", 1)});
  only.set_dp(Product({Count(values, "dp_replicate", 1), shards}));
  only.set_tp(Count(values, "tp", 1));
  only.set_pp(Count(values, "pp", 1));
  only.set_cp(Count(values, "cp", 1));
  only.set_shard(Product({shards, only.cp()}));
  only.set_zero(only.shard() == 1 ? 0 : only.pp() > 1 ? 1 : 3);
  only.set_ep(Count(values, "ep", 1));
  if (only.ep() > 1) only.set_expert_tp(Count(values, "etp", 1));
  log.run.mutable_cluster()->set_devices(Product({only.dp(), only.tp(), only.pp(), only.cp()}));
  const int batch = Count(values, "local batch size");
  only.set_micro_batch(std::max(batch / Count(values, "microbatches", 1), 1));
  only.set_interleave(std::max(Count(values, "stages", 1) / only.pp(), 1));
  only.set_recompute(Has(text, "Applied full activation")        ? "full"
                     : Has(text, "Applied selective activation") ? "per_op"
                                                                 : "none");
  if (Has(text, "pipeline schedule GPipe")) only.set_schedule("gpipe");
  only.set_compile(Has(text, "with torch.compile"));
  only.set_tp_overlap(Has(text, "Async TP") || Has(text, "Async Tensor Parallelism"));
  only.set_offload(Has(text, "Applied CPU Offloading"));
  const bool is_mx = Has(text, "MX training active");
  log.workload.set_dtype(is_mx || Has(text, "Swapped to Float8Linear") ? "f8" : "bf16");
  if (log.workload.dtype() == "f8")
    only.set_fp8(is_mx ? "block" : Has(text, "with recipe rowwise") ? "row" : "tensor");
  log.run.set_global_batch(Count(values, "global batch size"));
  (*log.workload.mutable_dims())["seq"] = Count(values, "sequence length");
}

TrainingLog ReadTitanLog(std::string_view text) {
  static const RE2 size("(local batch size|global batch size|sequence length) (\\d+)");
  static const RE2 pipeline(R"(with (\d+) microbatches and (\d+) stages)");
  static const RE2 device("capacity: (.+) with [0-9.]+GiB memory");
  static const RE2 step(R"(step: *(\d+) .*tps: ([0-9,]+))");
  TrainingLog log;
  log.workload.set_engine("fsdp2");
  Values values;
  // Tokens a second on one device, by step, as several ranks may log it.
  std::map<int64_t, double> rates;
  ForEachLine(text, [&](std::string_view line, int number) {
    std::string first;
    std::string second;
    if (int64_t at = 0; Has(line, kTitanStep) && !Has(line, "validate") &&
                        RE2::PartialMatch(line, step, &at, &first)) {
      std::erase(first, ',');
      rates[at] = ParseNumber(first).value_or(0);
      log.line = number;
    } else if (Has(line, kTitanStart)) {
      while (RE2::FindAndConsume(&line, size, &first, &second)) Note(values, first, second);
    } else if (Has(line, "device mesh with")) {
      NoteMesh(line, values);
    } else if (Has(line, "microbatches") && RE2::PartialMatch(line, pipeline, &first, &second)) {
      values.insert({{"microbatches", first}, {"stages", second}});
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
  return Has(text, kTitanStart) || Has(text, "[titan]") ? ReadTitanLog(text)
                                                        : ReadMegatronLog(text);
}

}  // namespace costd
