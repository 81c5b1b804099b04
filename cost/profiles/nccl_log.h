#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cost/records/record.h"

// The output of nccl-tests, with any number of tests, under mpirun or srun or neither.
namespace costd {

struct NcclLog {
  // Their device is as the log names it.
  std::vector<Record> records;
  std::vector<std::string> notices;
};

// Both take decoded text.
bool IsNcclLog(std::string_view text);
NcclLog ReadNcclLog(std::string_view text);

}  // namespace costd
