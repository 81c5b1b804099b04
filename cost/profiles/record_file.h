#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cost/kernel/device_spec.h"
#include "cost/profiles/profile.h"
#include "cost/profiles/serving_results.h"
#include "cost/profiles/training_log.h"
#include "cost/records/record_csv.h"
#include "costd/v1/bench.pb.h"

namespace costd {

// What a file to import holds. Only one of the first six is set.
struct RecordFile {
  std::vector<Record> rows;
  std::vector<DeviceSpec> specs;
  std::optional<EngineProfile> profile;
  std::optional<v1::RecordRunRequest> run;
  std::vector<ServingResult> serving_results;
  std::optional<TrainingLog> training;
  // The path of the program that wrote the run.
  std::string executable;
  std::vector<std::string> notices;
  // Of the content, once it is unpacked.
  std::string hash;
};

// Tells the formats apart by content. The options are for a CSV or a log.
RecordFile ReadRecordFile(std::string_view bytes, const CsvOptions& options);

}  // namespace costd
