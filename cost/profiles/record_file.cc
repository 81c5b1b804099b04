#include "cost/profiles/record_file.h"

#include "base/gzip.h"
#include "base/hash.h"
#include "base/text.h"
#include "cost/profiles/nccl_log.h"
#include "cost/profiles/trace_repair.h"
#include "cost/regression/google_benchmark.h"

namespace costd {
namespace {

void RequireSmallEnough(size_t bytes) {
  if (std::cmp_greater(bytes, kLargestRecordFileBytes)) {
    Fail(ErrorKind::kTooLarge,
         "a file to import cannot pass {} once unpacked; split it, or profile fewer steps",
         FormatBytes(kLargestRecordFileBytes));
  }
}

std::string Unpacked(std::string_view bytes) {
  std::string text;
  Gunzip(bytes, [&](std::string_view piece) { RequireSmallEnough(text.append(piece).size()); });
  return text;
}

Json ParseJsonOrTrace(std::string_view text) {
  try {
    return ParseJson(text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput || text.find("\"traceEvents\"") == std::string::npos)
      throw;
    // It keeps every letter's place, so an error still names the right one.
    return ParseJson(RepairTrace(text));
  }
}

void ReadJsonFile(std::string_view text, RecordFile& file) {
  const Json json = ParseJsonOrTrace(text);
  const Json& first = json.is_array() && !json.empty() ? json.front() : json;
  ReadingJson("a profile as its engine writes it", [&] {
    if (regression::IsGoogleBenchmark(json)) {
      file.run = regression::ReadGoogleBenchmark(json);
      file.executable = regression::ExecutableOf(json);
    } else if (json.contains("traceEvents")) {
      file.profile = json.contains("span_indx") || json.contains("span_index")
                         ? ReadPaddleProfile(json)
                         : ReadPyTorchProfile(json);
    } else if (json.is_array() && first.contains("cat")) {
      file.profile = ReadOnnxRuntimeProfile(json);
    } else if (FindMember(first, "tflops") != nullptr || FindMember(first, "id") != nullptr ||
               FindMember(first, "memory_gb_per_s") != nullptr) {
      file.specs = ReadSpecs(text);
    } else {
      BadInput(
          "this JSON is no device spec, no output of Google Benchmark or of a serving benchmark, "
          "and no profile from "
          "PyTorch, ONNX Runtime or Paddle; "
          "for a table in Paddle's format, use `costctl static import`");
    }
  });
}

// mpirun starts a log's lines with a bracket too.
bool IsMarkup(std::string_view head) {
  return head.starts_with('<') || head.starts_with('{') ||
         (head.starts_with('[') && Trim(head.substr(1)).starts_with('{'));
}

void ReadLogFile(std::string_view text, const CsvOptions& options, RecordFile& file) {
  NcclLog log = ReadNcclLog(text);
  for (Record& record : log.records) {
    if (!options.defaults.device.empty()) record.target.device = options.defaults.device;
    if (record.target.device.empty()) BadInput("the log does not name its GPU; add --device");
  }
  file.rows = std::move(log.records);
  file.notices = std::move(log.notices);
}

}  // namespace

RecordFile ReadRecordFile(std::string_view bytes, const CsvOptions& options) {
  RequireSmallEnough(bytes.size());
  const std::string unpacked = IsGzip(bytes) ? Unpacked(bytes) : "";
  if (IsGzip(bytes)) bytes = unpacked;
  const std::string text = DecodeText(bytes);
  const std::string_view head = Trim(text).substr(0, 1 << 16);
  if (head.empty()) BadInput("the file is empty");
  RecordFile file{.hash = ContentHash(bytes)};
  if (IsRecordCsv(text)) {
    file.rows = ReadRecordCsv(text, options);
  } else if (!IsMarkup(head) && IsTrainingLog(text)) {
    // This comes first, as Megatron's arguments have nccl-tests' words among them.
    file.training = ReadTrainingLog(text);
  } else if (!IsMarkup(head) && IsNcclLog(text)) {
    ReadLogFile(text, options, file);
  } else if (IsServingResults(text)) {
    file.serving_results = ReadServingResults(text);
  } else if (head.starts_with('<')) {
    file.profile = ReadOpenVinoProfile(text);
  } else if (head.starts_with('{') || head.starts_with('[') || head.starts_with('/')) {
    ReadJsonFile(text, file);
  } else if (head.find("layerName") != std::string::npos) {
    BadInput(
        "OpenVINO's counters have no shapes; import the file of benchmark_app -pc -exec_graph_path "
        "FILE.xml");
  } else {
    BadInput(
        "this is no profile, nccl-tests or training log, device spec or records CSV, which starts "
        "with the "
        "line device,engine,op,dtype,inputs,attrs,time_us");
  }
  return file;
}

}  // namespace costd
