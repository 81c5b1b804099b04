#include <algorithm>
#include <set>

#include "base/csv.h"
#include "base/file.h"
#include "base/text.h"
#include "client/costctl/support/cluster_flags.h"
#include "client/costctl/support/command.h"
#include "client/costctl/support/flags.h"
#include "client/costctl/support/model_flags.h"
#include "client/costctl/support/output.h"
#include "client/costctl/text/plan_text.h"

namespace costd {
namespace {

struct PlanOptions {
  ModelFlags model;
  ClusterFlags cluster;
  std::optional<int64_t> global_batch;
  std::string observed;
  double tokens = 0;
  std::string price;
  std::vector<std::string> only;
  std::string format;
  std::string trace_path;
  std::optional<int> top;
};

void SetPin(const std::string& key, const std::string& value, v1::PlanPins& pins) {
  using Field = google::protobuf::FieldDescriptor;
  const Field* field = v1::PlanPins::descriptor()->FindFieldByName(key);
  if (field == nullptr || value.empty()) {
    std::vector<std::string> keys;
    for (int i = 0; i < v1::PlanPins::descriptor()->field_count(); ++i)
      keys.emplace_back(v1::PlanPins::descriptor()->field(i)->name());
    BadInput("write it as in tp=4, with one of the keys {}", Join(keys, ", "));
  }
  const google::protobuf::Reflection& reflection = *v1::PlanPins::GetReflection();
  if (field->cpp_type() == Field::CPPTYPE_STRING) {
    reflection.SetString(&pins, field, value);
  } else if (field->cpp_type() == Field::CPPTYPE_BOOL) {
    if (value != "0" && value != "1" && value != "false" && value != "true")
      BadInput("it must be 0 or 1");
    reflection.SetBool(&pins, field, value == "1" || value == "true");
  } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
    const std::optional<double> number = ParseNumber(value);
    if (!number) BadInput("it must be a number, as in 1.3");
    reflection.SetDouble(&pins, field, *number);
  } else {
    const int64_t number = ParseInt(value).value_or(-1);
    if (number < 0 || number > INT32_MAX) BadInput("it must be a whole number below 2^31");
    reflection.SetInt32(&pins, field, static_cast<int>(number));
  }
}

v1::PlanPins PinsIn(const std::vector<std::string>& texts) {
  v1::PlanPins pins;
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    const std::string pin = Lowercase(text);
    const size_t equals = std::min(pin.find('='), pin.size());
    std::string key(Trim(pin.substr(0, equals)));
    std::ranges::replace(key, '-', '_');
    WithContext([&] { return "--only " + text; },
                [&] {
                  if (!seen.insert(key).second) BadInput("'{}' is given twice", key);
                  SetPin(key, std::string(Trim(pin.substr(std::min(equals + 1, pin.size())))),
                         pins);
                });
  }
  return pins;
}

// Other commands name the device too.
double PriceIn(const std::string& text) {
  const double price = ParseNumber(Trim(text.substr(text.rfind('=') + 1))).value_or(0);
  if (price <= 0)
    BadInput("--price {}: give what one device costs for an hour, as in --price 2.5", text);
  return price;
}

void PlanCommand(Context& context, const PlanOptions& options) {
  Client& client = context.client();
  constexpr int kShownPlans = 10;
  constexpr int kAllPlans = 10'000;
  const std::string format = Lowercase(options.format);
  v1::PlanRequest request;
  request.set_format(options.format);
  request.set_name(ModelName(options.model.model));
  request.set_tokens(options.tokens);
  if (!options.price.empty()) request.set_price(PriceIn(options.price));
  if (!options.observed.empty())
    request.set_observed_us(Microseconds("--observed", options.observed));
  *request.mutable_only() = PinsIn(options.only);
  *request.mutable_cluster() = ReadCluster(options.cluster);
  if (options.global_batch <= 0 && options.global_batch)
    BadInput("the global batch is {}; it must be 1 or more", *options.global_batch);
  request.set_global_batch(options.global_batch.value_or(0));
  request.set_limit(
      options.top == 0
          ? kAllPlans
          : std::min(options.top.value_or(context.json() ? 0 : kShownPlans), kAllPlans));
  request.set_include_trace(!options.trace_path.empty());
  std::optional<AtomicFile> trace;
  if (request.include_trace()) trace.emplace(options.trace_path);
  ModelFlags model = options.model;
  model.train = true;
  model.device = options.cluster.device;
  *request.mutable_workload() = UploadWorkload(client, model, Weights::kShapeConstants);
  v1::PlanResponse response = client.Plan(request);
  if (trace) {
    trace->Write(response.trace());
    trace->Commit();
    response.clear_trace();
  }
  const auto settings = std::ranges::find(response.settings(), format, &v1::PlanSettings::format);
  const bool prints_settings = settings != response.settings().end();
  PrintReport(context, response, prints_settings ? settings->text() : PlanText(response),
              response.notices());
  if (prints_settings) PrintNotices(settings->notices());
}

}  // namespace

void AddPlanCommand(Commands& commands) {
  auto [command, options] = commands.Add(
      "plan", "Rank the ways to train or fine-tune a model on GPUs",
      "plan llama/config.json --dim seq=4096 --device h100-sxm --gpus 64 --global-batch 512",
      PlanCommand);
  AddModelFlags(command, options.model);
  AddClusterFlags(command, options.cluster);
  command
      .add_option("--global-batch", options.global_batch,
                  "Samples in one optimizer step. Default: one for each GPU")
      ->type_name("N");
  AddListFlag(
      command, "--only", options.only, "KEY=VALUE,...",
      "Pin dp, tp, pp, cp, ep, expert_tp, micro_batch, interleave, zero, shard, recompute (none, "
      "selective, per_op, full) or sequence_parallel. Set schedule (1f1b, gpipe), attention "
      "(flash, unfused), context (ring, all_to_all), fp8 (tensor, row, block), overlap, "
      "tp_overlap, compile, offload, balance, imbalance or mtp");
  command
      .add_option("--engine", options.model.engine,
                  "megatron, nemo, fsdp, fsdp2, deepspeed, nanotron or transformers. Default: "
                  "transformers for a fine-tune or --gpus 1, and else megatron")
      ->type_name("NAME");
  command
      .add_option("--engine-version", options.model.engine_version,
                  "Its release. Default: the newest known")
      ->type_name("V");
  command
      .add_option(
          "--dtype", options.model.dtype,
          "bf16, f16, f8, tf32 or f32. Default: the checkpoint's half type, or the device's")
      ->type_name("NAME");
  AddTuningFlags(command, options.model);
  command
      .add_option("--weights", options.model.weights,
                  "With --lora: what the frozen weights are stored in, such as int4")
      ->type_name("FORMAT");
  command
      .add_option("--tokens", options.tokens,
                  "The length of the whole job, as in 2B, for its hours")
      ->type_name("N")
      ->transform(
          CLI::AsNumberWithUnit(std::map<std::string, double>{
                                    {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"g", 1e9}, {"t", 1e12}})
              .description(""));
  command
      .add_option("--price", options.price, "What one GPU costs for an hour, for the job's cost")
      ->type_name("PRICE");
  command
      .add_option(
          "--observed", options.observed,
          "First store that a step of the one plan that --only leaves took this time, as in 8.31s")
      ->type_name("TIME");
  command
      .add_option("--format", options.format,
                  "Print the best plan that megatron, deepspeed, torchtitan or paddle can express, "
                  "as its settings")
      ->type_name("NAME");
  command
      .add_option("--trace", options.trace_path,
                  "Write the first plan's step as a Chrome trace, for Perfetto")
      ->type_name("FILE");
  command
      .add_option("--top", options.top,
                  "How many plans to show, or 0 for up to 10,000. Default: 10, and 100 with --json")
      ->type_name("N")
      ->check(CLI::Range(0, INT32_MAX).description(""));
  // Taken, so that one line of flags serves every command.
  CLI::App& hidden = *command.add_option_group("");
  hidden.add_flag("--train", options.model.train);
  hidden.add_option("--threads", options.model.threads);
}

}  // namespace costd
