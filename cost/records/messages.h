#pragma once

#include <string>
#include <vector>

#include "cost/records/record.h"
#include "costd/v1/report.pb.h"

// Between records and the API's messages.
namespace costd {

KernelCall CallOf(const v1::KernelSignature& signature);
// The memory that a run goes through: its peak, less the rows of tables that it does not look up.
int64_t FootprintOf(const v1::CostReport& report);
// The op's kernel, as it runs in a program of that size.
KernelCall CallOf(const v1::OpCost& op, int64_t footprint_bytes);
void SetSignature(KernelCall kernel, v1::KernelSignature& signature);

Target TargetOf(const v1::CostReport& report);
// One for each distinct kernel of a measured report, with the mean of its times.
std::vector<Record> RecordsOf(const v1::CostReport& report, const std::string& run,
                              const std::string& label);

}  // namespace costd
