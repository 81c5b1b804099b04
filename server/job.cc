#include "server/job.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cost/inspection.h"
#include "cost/report.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/host.h"
#include "profiler/stopping_rule.h"
#include "runtime/compile/specialize.h"
#include "runtime/exec/evaluate.h"
#include "runtime/import/import.h"
#include "runtime/import/onnx_split.h"
#include "runtime/import/paddle/weights.h"
#include "runtime/ir/convert.h"
#include "runtime/ops/registry.h"
#include "runtime/passes/pipeline.h"
#include "server/workload.h"

#ifdef COSTD_TCMALLOC
#include <gperftools/malloc_extension.h>
#else
#include <malloc.h>
#endif

namespace costd {
namespace {

constexpr size_t kChunkBytes = 1 << 20;

void ReleaseFreeMemory() {
#ifdef COSTD_TCMALLOC
  MallocExtension::instance()->ReleaseFreeMemory();
#else
  malloc_trim(0);
#endif
}

bool IsPaddle(v1::ProgramFormat format) {
  return format == v1::PROGRAM_FORMAT_PADDLE || format == v1::PROGRAM_FORMAT_PADDLE_JSON;
}

void RequireRepeatable(const Program& program) {
  for (const Node& node : program.nodes) {
    if (!GetOp(node.op).random) continue;
    BadInput(
        "{} is not supported by `run`: costd draws other numbers than the model's own engine. "
        "`measure` and `inspect` take it",
        Describe(node));
  }
}

bool IsFinite(DType dtype, std::string_view bytes) {
  return !IsFloat(dtype) || VisitDType(dtype, [&]<typename T>(T) {
    const std::span values(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T));
    return std::ranges::all_of(values,
                               [](T value) { return std::isfinite(Convert<double>(value)); });
  });
}

class JobRunner {
 public:
  JobRunner(const internal::Job& job, const EventSink& emit)
      : job_(job),
        workload_(job.has_measure() ? job.measure().workload() : job.run().workload()),
        emit_(emit),
        backend_(job.threads()),
        files_({job.weight_paths().begin(), job.weight_paths().end()}),
        bindings_(BindingsOf(workload_)) {}

  void Measure() {
    Executable executable = Compile();
    Load(executable);
    cpu::CpuBackend::FlushDenormals();
    Announce(v1::STAGE_WARMING_UP);
    const double budget = job_.measure().budget_seconds();
    const Profile profile = TakeProfile(executable, budget > 0 ? budget : kDefaultBudgetSeconds,
                                        [&](std::span<const float> totals) { Observe(totals); });

    v1::CostReport report = MeasuredReport(executable, profile);
    report.mutable_memory()->set_process_bytes(cpu::ResidentBytes(getpid()));
    Describe(executable, report);
    internal::JobEvent event;
    if (job_.measure().include_trace()) {
      SendInChunks(TraceOf(report, profile), event,
                   *event.mutable_measure()->mutable_trace_chunk());
    }
    *event.mutable_measure()->mutable_report() = std::move(report);
    emit_(event);
  }

  void Run() {
    Executable executable = Compile();
    Load(executable);
    Announce(v1::STAGE_RUNNING);
    executable.Run();

    const Program& program = executable.program();
    std::vector<std::string> seeded;
    for (const BoundInput& input : inputs_) {
      if (!input.data && input.type.elements() > 0) seeded.push_back(input.name);
    }
    if (!seeded.empty()) {
      notices_.push_back(
          fmt::format("no data was given for {}; seeded values were used", Join(seeded, ", ")));
    }
    internal::JobEvent event;
    v1::RunSummary& summary = *event.mutable_run()->mutable_summary();
    for (const auto& [name, value, hidden] : program.outputs) {
      if (!hidden) *summary.add_outputs() = InfoOf(name, program.type(value));
    }
    summary.mutable_notices()->Assign(notices_.begin(), notices_.end());
    const int count = summary.outputs_size();
    emit_(event);

    v1::OutputChunk& chunk = *event.mutable_run()->mutable_output();
    for (int index = 0; index < count; ++index) {
      chunk.set_index(index);
      SendInChunks(executable.OutputBytes(index), event, *chunk.mutable_data());
    }
  }

 private:
  Executable Compile() {
    Announce(v1::STAGE_COMPILING);
    Program source = ImportProgram(job_.format(), job_.source());
    const auto records = job_.weight_paths().find(std::string(kPaddleWeightsFile));
    if (records != job_.weight_paths().end() && IsPaddle(job_.format())) {
      paddle::MatchRecords(source, MappedFile(records->second).bytes());
    }
    files_.CheckAndLoadSmall(source);
    CheckWeights(source);
    inputs_ = BindInputs(source, bindings_, notices_);
    SpecializedProgram specialized = Specialize(
        source, inputs_, {backend_, files_, [this](int64_t bytes) { RequireRoom(bytes); }});
    input_data_ = std::move(specialized.inputs);
    if (job_.has_measure()) Count(source, specialized.work);
    Program& program = specialized.program;
    if (job_.has_run()) RequireRepeatable(program);
    RunPasses(program);
    notices_.insert(notices_.end(), program.notices.begin(), program.notices.end());

    // Before any kernel is made, since absurd sizes can overflow inside one.
    for (const Node& node : program.nodes) {
      for (const ValueId id : node.outputs) RequireRoom(program.type(id).bytes());
    }
    for (const ProgramInput& input : program.inputs) RequireRoom(program.type(input.value).bytes());
    return {std::move(program), backend_};
  }

  // As `inspect` does, except where that gives only a bound.
  void Count(const Program& source, const Work& as_run) {
    const ProgramCount count = CountProgram(source, inputs_, EvaluatorOn(backend_));
    param_count_ = count.total.param_count;
    if (count.may_be_more || count.may_be_less) {
      work_ = as_run;
      notices_.emplace_back("data decides this model's work, so its counts are those of this run");
    } else {
      work_ = count.total.work;
      notices_.insert(notices_.end(), count.notices.begin(), count.notices.end());
    }
  }

  void CheckWeights(const Program& source) {
    std::set<std::string> missing_files;
    bool seeded = false;
    for (const Value& value : source.values) {
      if (!value.constant || files_.Holds(value)) continue;
      seeded = true;
      if (value.location) missing_files.insert("'" + value.location->file + "'");
    }
    if (!seeded) return;
    if (job_.format() == v1::PROGRAM_FORMAT_BUILTIN) {
      notices_.emplace_back("a built-in model has no trained weights; seeded values were used");
    } else if (job_.format() == v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG) {
      notices_.emplace_back("a config has no trained weights; seeded values were used");
    } else if (job_.has_measure()) {
      notices_.emplace_back("weights are missing; seeded values were used");
    } else if (missing_files.empty()) {
      BadInput("`run` needs real weights, and some of the program's weights have no values");
    } else {
      BadInput("`run` needs real weights; put the missing {} beside the model",
               Join({missing_files.begin(), missing_files.end()}, ", "));
    }
  }

  void RequireRoom(int64_t bytes) const {
    if (bytes <= job_.memory_limit_bytes()) return;
    Fail(ErrorKind::kTooLarge,
         "the model is too big for memory: it needs at least {}, and a job may use {}; use smaller "
         "dimensions, free some memory, or raise --memory-limit if it is set",
         FormatBytes(bytes), FormatBytes(job_.memory_limit_bytes()));
  }

  void Load(Executable& executable) {
    RequireRoom(executable.RequiredBytes());
    Announce(v1::STAGE_LOADING);
    executable.Load(files_, std::exchange(input_data_, {}));
    // Hands back what loading used, so that the process's size is what running needs.
    ReleaseFreeMemory();
  }

  void Describe(const Executable& executable, v1::CostReport& report) {
    report.set_name(job_.measure().name());
    report.set_device(job_.device());
    report.set_workload(WorkloadKey(inputs_));
    report.set_macs(work_.macs);
    report.set_flops(work_.flops);
    report.set_param_count(param_count_);
    for (const BoundInput& input : inputs_) {
      if (!input.hidden) *report.add_inputs() = InfoOf(input.name, input.type);
    }
    const Program& program = executable.program();
    bool finite = true;
    for (size_t index = 0; const auto& [name, value, hidden] : program.outputs) {
      if (hidden) break;
      *report.add_outputs() = InfoOf(name, program.type(value));
      finite = IsFinite(program.type(value).dtype, executable.OutputBytes(index++)) && finite;
    }
    if (!finite) notices_.emplace_back("an output holds NaN or infinity, which can change times");
    report.mutable_notices()->Assign(notices_.begin(), notices_.end());
  }

  void Announce(v1::Stage stage, std::span<const float> totals = {}) const {
    internal::JobEvent event;
    v1::Progress& progress = job_.has_measure() ? *event.mutable_measure()->mutable_progress()
                                                : *event.mutable_run()->mutable_progress();
    progress.set_stage(stage);
    progress.set_samples(static_cast<int>(totals.size()));
    if (totals.size() > 1) *progress.mutable_time_us() = IntervalOf(Summarize(totals));
    emit_(event);
  }

  // Seldom, since each message wakes other processes on the cores that are being timed.
  void Observe(std::span<const float> totals) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_announced_ < std::chrono::milliseconds(250)) return;
    last_announced_ = now;
    Announce(v1::STAGE_SAMPLING, totals);
  }

  // `field` is part of `event`.
  void SendInChunks(std::string_view bytes, const internal::JobEvent& event,
                    std::string& field) const {
    for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
      field = bytes.substr(offset, kChunkBytes);
      emit_(event);
    }
  }

  const internal::Job& job_;
  const v1::Workload& workload_;
  const EventSink& emit_;
  cpu::CpuBackend backend_;
  WeightFiles files_;
  Bindings bindings_;
  std::vector<BoundInput> inputs_;
  std::map<std::string, Tensor> input_data_;
  Work work_;
  int64_t param_count_ = 0;
  std::vector<std::string> notices_;
  std::chrono::steady_clock::time_point last_announced_;
};

}  // namespace

void RunJob(const internal::Job& job, const EventSink& emit) {
  JobRunner runner(job, emit);
  if (job.has_measure()) {
    runner.Measure();
  } else {
    runner.Run();
  }
}

}  // namespace costd
