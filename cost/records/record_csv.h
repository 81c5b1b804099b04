#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cost/records/record.h"

// Records as CSV. docs/records.md has the format.
namespace costd {

inline constexpr int64_t kLargestRecordFileBytes = 256'000'000;

struct CsvOptions {
  // For rows that leave them out.
  Target defaults;
  bool needs_times = true;
  // Gets the number of rows so far, and may refuse them.
  std::function<void(size_t)> on_row;
};

bool IsRecordCsv(std::string_view bytes);

// Each record's id is its line. Throws for the first bad row, by its line.
std::vector<Record> ReadRecordCsv(std::string_view bytes, const CsvOptions& options);

std::string RecordCsvHeader();
std::string RecordCsvLine(const Record& record);

}  // namespace costd
