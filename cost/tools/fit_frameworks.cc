// fit_frameworks RUNS.jsonl STORE [HELD_OUT.csv] > frameworks.json
//
// Fits the frameworks' constants to the step times of training runs, with the records of STORE.
// Each line has a run's source, group, config and time_us, and the costd.v1.PlanRequest that pins
// it. HELD_OUT.csv gets each run's interval from a fit without its group, from one without its
// source, and from each of those after observations of three other groups of that source.

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <iostream>
#include <random>
#include <set>

#include "base/csv.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/quantiles.h"
#include "base/text.h"
#include "cost/tools/calibration_fit.h"
#include "cost/training/risk.h"

namespace costd::parallel {
namespace {

constexpr int kFolds = 4;
constexpr size_t kObservations = 3;

std::deque<Run> ReadRuns(const Snapshot& snapshot, const std::string& path) {
  std::deque<Run> runs;
  // Each source's groups are dealt to the folds in turn.
  std::map<std::string, std::map<std::string, int>> folds;
  const MappedFile file(path);
  ForEachPart(Trim(file.bytes()), '\n', [&](std::string_view line) {
    WithContext(
        [&] { return fmt::format("line {}", runs.size()); },
        [&] {
          Run& run = runs.emplace_back();
          const Json json = ParseJson(line);
          v1::PlanRequest request;
          if (!google::protobuf::util::JsonStringToMessage(json.at("request").dump(), &request)
                   .ok())
            BadInput("its request is no costd.v1.PlanRequest");
          const std::string config = json.at("config").dump();
          request.mutable_workload()->set_program_id(ContentHash(config));
          run.source = json.at("source");
          run.group = json.at("group");
          run.time_us = json.at("time_us");
          std::map<std::string, int>& groups = folds[run.source];
          run.fold = groups.try_emplace(run.group, groups.size() % kFolds).first->second;
          run.job = std::make_unique<PlanJob>(
              snapshot, ProgramSource{v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG, config}, request);
          // Where a source leaves a choice unsaid, it is the best that fits.
          run.estimated = run.job->Rank(1).plans[0];
        });
  });
  return runs;
}

// Fits that each leave out the runs of one part.
class Study {
 public:
  Study(const std::deque<Run>& runs, std::string (*part_of)(const Run&)) : part_of_(part_of) {
    for (const Run& run : runs) {
      const auto [fit, is_new] = fits_.try_emplace(part_of(run));
      if (is_new) {
        Runs others;
        for (const Run& other : runs) {
          if (part_of(other) != fit->first) others.push_back(&other);
        }
        fit->second = FitConstants(others);
      }
      residuals_.push_back(ResidualOf(run, fit->second));
    }
  }

  const std::vector<Residual>& residuals() const { return residuals_; }
  const Calibration& Without(const Run& run) const { return fits_.at(part_of_(run)); }

  // A run's interval is not set by its own part either.
  void SetSigmasFrom(const Study& by_group, const Study& by_source) {
    for (auto& [part, fit] : fits_) {
      const auto others = [&](std::vector<Residual> all) {
        std::erase_if(all, [&](const Residual& each) { return part_of_(*each.run) == part; });
        return all;
      };
      SetSigmas(others(by_group.residuals_), others(by_source.residuals_), fit);
    }
  }

 private:
  std::string (*part_of_)(const Run&);
  std::map<std::string, Calibration> fits_;
  std::vector<Residual> residuals_;
};

PlanSummary SummaryOf(const Run& run, const Calibration& calibration) {
  return run.job->SummaryOf(run.Priced(calibration.ConstantsOf(run.stack())), calibration);
}

// One run each of some other groups of its source.
std::vector<ObservedPlan> Observations(const Run& run, const std::deque<Run>& all,
                                       const Calibration& calibration) {
  Runs others;
  for (const Run& other : all) {
    if (other.source == run.source && other.group != run.group) others.push_back(&other);
  }
  std::ranges::shuffle(others, std::mt19937_64(SeedFrom(run.group + ToString(run.estimated.plan))));
  std::set<std::string> groups;
  std::vector<ObservedPlan> observed;
  for (const Run* other : others) {
    if (observed.size() < kObservations && groups.insert(other->group).second)
      observed.push_back({SummaryOf(*other, calibration), other->time_us});
  }
  return observed;
}

void WriteHeldOut(const std::deque<Run>& runs, const Study& by_group, const Study& by_source,
                  const std::string& path) {
  AtomicFile file(path);
  std::vector<std::string> header;
  for (const char* test : {"group", "group_observed", "source", "source_observed"}) {
    for (const char* end : {"value", "low", "high"})
      header.push_back(fmt::format("{}_{}", test, end));
  }
  file.Write(CsvLine(header));
  for (const Run& run : runs) {
    std::vector<std::string> cells;
    for (const Calibration* fit : {&by_group.Without(run), &by_source.Without(run)}) {
      for (const PlanCorrection& correction :
           {PlanCorrection(), CorrectPlan(SummaryOf(run, *fit), Observations(run, runs, *fit))}) {
        const EstimatedPlan priced =
            run.Priced(Scaled(fit->ConstantsOf(run.stack()), correction.scales));
        const double sigma =
            correction.sigma_scale * SigmaOfStep(*fit, run.stack(), priced.sigma_of_terms);
        for (const double side : {0.0, -kNinetyPercent, kNinetyPercent})
          cells.push_back(fmt::format("{}", priced.time.total_us() * std::exp(side * sigma)));
      }
    }
    file.Write(CsvLine(cells));
  }
  file.Commit();
}

void Main(std::span<char*> arguments) {
  if (arguments.size() < 3)
    BadInput("usage: fit_frameworks RUNS.jsonl STORE [HELD_OUT.csv] > frameworks.json");
  Store store(arguments[2], /*creates=*/true);
  const Snapshot snapshot(store, {}, {}, arguments[2] + std::string(".cache/fits"), nullptr);
  const std::deque<Run> runs = ReadRuns(snapshot, arguments[1]);
  std::future<Study> sources = std::async(
      std::launch::async, [&] { return Study(runs, [](const Run& run) { return run.source; }); });
  Study by_group(runs, [](const Run& run) { return std::to_string(run.fold); });
  Runs all;
  for (const Run& run : runs) all.push_back(&run);
  Calibration calibration = FitConstants(all);
  Study by_source = sources.get();
  SetSigmas(by_group.residuals(), by_source.residuals(), calibration);
  std::cout << calibration.ToJson();
  if (arguments.size() == 3) return;
  by_group.SetSigmasFrom(by_group, by_source);
  by_source.SetSigmasFrom(by_group, by_source);
  WriteHeldOut(runs, by_group, by_source, arguments[3]);
}

}  // namespace
}  // namespace costd::parallel

int main(int argc, char** argv) {
  try {
    costd::parallel::Main({argv, static_cast<size_t>(argc)});
    return 0;
  } catch (...) {
    std::cerr << "fit_frameworks: " << costd::CurrentError().what() << '\n';
    return 2;
  }
}
