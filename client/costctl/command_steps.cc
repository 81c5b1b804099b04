#include "client/costctl/command_steps.h"

#include <iostream>

#include "base/file.h"
#include "base/text.h"
#include "client/costctl/progress_line.h"
#include "client/costctl/report_text.h"
#include "client/report/json_text.h"

namespace costd {

namespace fs = std::filesystem;

void FinishOutput() {
  if (!(std::cout << std::flush)) FailOnFile("write", "standard output");
}

void Print(const CommandFlags& flags, const google::protobuf::Message& reply,
           const std::string& text) {
  std::cout << (flags.json ? JsonText(reply) : text);
  FinishOutput();
}

void PrintNotices(const google::protobuf::RepeatedPtrField<std::string>& notices) {
  for (const std::string& notice : notices) std::cerr << "notice: " << Printable(notice) << '\n';
}

void PrintReport(const CommandFlags& flags, const v1::CostReport& report) {
  PrintNotices(report.notices());
  Print(flags, report, ReportText(report, flags.top, flags.explain));
}

v1::Workload UploadWorkload(Client& client, const ModelFlags& flags, Weights weights) {
  v1::Workload workload = ParseModelFlags(flags);
  const ProgressLine progress;
  progress.Show("Reading the model");
  workload.MergeFrom(client.Upload(flags.model, weights));
  return workload;
}

v1::MeasureRequest UploadMeasurement(Client& client, const CommandFlags& flags) {
  v1::MeasureRequest request;
  *request.mutable_workload() = UploadWorkload(client, flags.model, Weights::kUpload);
  request.set_name(flags.name.empty() ? ModelName(flags.model.model) : ValidUtf8(flags.name));
  request.set_budget_seconds(flags.budget_seconds);
  return request;
}

std::string ModelName(const std::string& model) {
  if (IsRegisteredName(model)) return ValidUtf8(model.substr(1));
  fs::path path = fs::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const bool common = path.filename() == "config.json" || path.stem() == "inference";
  return ValidUtf8(
      (common ? path.parent_path().filename() / path.filename() : path.filename()).string());
}

}  // namespace costd
