// CUPTI's own structs in made-up buffers, through its own iterator and our correlation.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "kernels/cuda/vendor/activity_records.h"
#include "profiler/correlation.h"

namespace costd::cuda {
namespace {

using testing::ElementsAre;
using testing::Field;
using Records = std::vector<std::string>;

template <typename Record>
std::string BytesOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof(record)};
}

template <typename Record>
Record Timed(CUpti_ActivityKind kind, uint32_t correlation, uint64_t start_ns, uint64_t end_ns) {
  Record record{};
  record.kind = kind;
  record.correlationId = correlation;
  record.start = start_ns;
  record.end = end_ns;
  return record;
}

std::string KernelRecord(uint32_t correlation, uint64_t start_ns, uint64_t end_ns,
                         const char* name) {
  auto record = Timed<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, correlation,
                                              start_ns, end_ns);
  record.name = name;
  return BytesOf(record);
}

std::string Tag(uint32_t correlation, uint64_t tag, CUpti_ExternalCorrelationKind kind = kTagKind) {
  return BytesOf(CUpti_ActivityExternalCorrelation{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, kind,
                                                   tag, correlation});
}

// Step 10 is a memset and a kernel, and step 11 a copy and a kernel that has no name.
Records TwoSteps() {
  return {
      Tag(1, 10), BytesOf(Timed<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 1, 1000, 2000)),
      Tag(2, 10), KernelRecord(2, 2500, 6500, "_Z4gemmIfEvPT_"),
      Tag(3, 11), BytesOf(Timed<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, 3, 9500, 10000)),
      Tag(4, 11), KernelRecord(4, 10000, 12000, nullptr)};
}

// Three records to a buffer.
std::optional<std::vector<StepActivity>> Correlated(const Records& records) {
  ActivityLog log;
  for (size_t first = 0; first < records.size(); first += 3) {
    std::string bytes;
    for (size_t i = first; i < std::min(first + 3, records.size()); ++i) bytes += records[i];
    std::vector<uint64_t> aligned(bytes.size() / 8);
    std::memcpy(aligned.data(), bytes.data(), bytes.size());
    ReadRecords({reinterpret_cast<uint8_t*>(aligned.data()), bytes.size()},
                cuptiActivityGetNextRecord, log);
  }
  return Correlate(log, 10, 2);
}

void ExpectTwoSteps(const Records& records) {
  const std::vector<StepActivity> steps = Correlated(records).value();
  const auto named = [](const char* name) { return Field(&Activity::name, name); };
  EXPECT_THAT(steps[0].activities, ElementsAre(named("memset"), named("void gemm<float>(float*)")));
  EXPECT_THAT(steps[1].activities, ElementsAre(named("memcpy"), named("kernel")));
  EXPECT_EQ(std::pair(steps[0].busy_us, steps[0].idle_us), std::pair(5.0, 0.5));
  EXPECT_EQ(std::pair(steps[1].busy_us, steps[1].idle_us), std::pair(2.5, 3.0));
}

TEST(RecordsTest, AnyOrderGivesTheSameSteps) {
  Records records = TwoSteps();
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    ExpectTwoSteps(records);
    std::ranges::shuffle(records, random);
  }
}

TEST(RecordsTest, OtherKindsAndOtherOwnersArePassedOver) {
  Records records = TwoSteps();
  CUpti_ActivityName name{};
  name.kind = CUPTI_ACTIVITY_KIND_NAME;
  records.insert(
      records.begin() + 1,
      {BytesOf(Timed<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_DRIVER, 2, 0, 0)), BytesOf(name),
       Tag(7, 10, CUPTI_EXTERNAL_CORRELATION_KIND_OPENACC), KernelRecord(7, 1, 900, "theirs"),
       Tag(8, 9), KernelRecord(8, 0, 0, "of_an_earlier_run")});
  ExpectTwoSteps(records);
}

TEST(RecordsTest, ZeroTimestampsVoidTheRun) {
  Records records = TwoSteps();
  records.back() = KernelRecord(4, 0, 0, "untimed");
  EXPECT_FALSE(Correlated(records));
}

TEST(RecordsTest, ARecordThatIsCutShortVoidsTheRun) {
  Records records = TwoSteps();
  records.push_back(BytesOf(Timed<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_INVALID, 5, 0, 0)));
  EXPECT_FALSE(Correlated(records));
}

TEST(RecordsTest, AStepWhoseRecordsWereLostVoidsTheRun) {
  Records records = TwoSteps();
  records.resize(5);
  EXPECT_FALSE(Correlated(records));
}

}  // namespace
}  // namespace costd::cuda
