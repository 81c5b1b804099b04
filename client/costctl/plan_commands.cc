// The commands about training on a cluster.

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "client/costctl/command_steps.h"
#include "client/costctl/plan_text.h"
#include "cost/records/collective.h"
#include "cost/records/record_csv.h"

namespace costd {
namespace {

v1::Cluster ClusterIn(const CommandFlags& flags) {
  const MappedFile file(flags.file);
  if (file.bytes().empty()) BadInput("{}: the file is empty", flags.file);
  if (std::ssize(file.bytes()) > kLargestRecordFileBytes)
    Fail(ErrorKind::kTooLarge, "{}: a cluster file cannot pass {}", flags.file,
         FormatBytes(kLargestRecordFileBytes));
  v1::Cluster cluster;
  cluster.set_file(file.bytes());
  cluster.set_device(ValidUtf8(flags.model.device));
  return cluster;
}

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
    reflection.SetString(&pins, field, ValidUtf8(value));
  } else if (field->cpp_type() == Field::CPPTYPE_BOOL) {
    if (value != "0" && value != "1" && value != "false" && value != "true")
      BadInput("it must be 0 or 1");
    reflection.SetBool(&pins, field, value == "1" || value == "true");
  } else {
    const int64_t number = ParseInt(value).value_or(-1);
    if (number < 0 || number > INT32_MAX) BadInput("it must be a whole number below 2^31");
    reflection.SetInt32(&pins, field, static_cast<int>(number));
  }
}

v1::PlanPins PinsIn(const CommandFlags& flags) {
  v1::PlanPins pins;
  std::set<std::string> seen;
  for (const std::string& text : flags.only) {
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

}  // namespace

void PlanCommand(Client& client, const CommandFlags& flags) {
  constexpr int kShownPlans = 10;
  constexpr int kAllPlans = 10'000;
  const std::string format = Lowercase(flags.format);
  if (!format.empty() && format != "megatron" && format != "deepspeed" && format != "paddle")
    BadInput("--format {}: use megatron, deepspeed or paddle", flags.format);
  v1::PlanRequest request;
  *request.mutable_only() = PinsIn(flags);
  *request.mutable_cluster() = ClusterIn(flags);
  request.set_global_batch(flags.global_batch);
  request.set_limit(
      flags.most_plans == 0
          ? kAllPlans
          : std::min(flags.most_plans.value_or(flags.json ? 0 : kShownPlans), kAllPlans));
  request.set_include_trace(!flags.trace_path.empty());
  std::optional<AtomicFile> trace;
  if (request.include_trace()) trace.emplace(flags.trace_path);
  ModelFlags model = flags.model;
  model.train = true;
  *request.mutable_workload() = UploadWorkload(client, model, Weights::kShapeConstants);
  v1::PlanResponse response = client.Plan(request);
  if (trace) {
    trace->Write(response.trace());
    trace->Commit();
    response.clear_trace();
  }
  PrintNotices(response.notices());
  const auto settings = std::ranges::find(response.settings(), format, &v1::PlanSettings::format);
  if (settings != response.settings().end()) PrintNotices(settings->notices());
  Print(flags, response,
        settings != response.settings().end() ? settings->text() : PlanText(response));
}

void CollectiveCommand(Client& client, const CommandFlags& flags) {
  v1::EstimateCollectiveRequest request;
  *request.mutable_cluster() = ClusterIn(flags);
  // The API lists them in the same order, after its unspecified one.
  if (const std::optional<Collective> collective = CollectiveNamed(flags.op))
    request.set_collective(static_cast<v1::Collective>(static_cast<int>(*collective) + 1));
  request.set_bytes(flags.bytes);
  request.set_ranks(flags.ranks);
  request.set_nodes(flags.nodes);
  const v1::CollectiveCost cost = client.EstimateCollective(request);
  PrintNotices(cost.notices());
  Print(flags, cost, PlanText(cost));
}

}  // namespace costd
