#include "cost/predict/record_import.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/work.h"
#include "cost/predict/clusters.h"
#include "cost/predict/stored_plans.h"
#include "cost/predict/stored_serving_runs.h"
#include "cost/profiles/record_file.h"
#include "cost/records/limits.h"

namespace costd {
namespace {

class Importer {
 public:
  Importer(const Snapshot& snapshot, const v1::ImportRecordsRequest& request)
      : snapshot_(snapshot),
        request_(request),
        cluster_(GivenCluster(request.cluster())),
        content_{.label = request.label()} {}

  v1::ImportRecordsResponse Run(ImportTable& table, const ProgramFinder& find_program) && {
    ContentHasher digest;
    const auto add_to_digest = [&](std::initializer_list<std::string> texts) {
      for (const std::string& text : texts) digest.Add(ContentHash(text));
    };
    add_to_digest({request_.label(), request_.device(), request_.engine(), request_.commit(),
                   std::to_string(request_.threads())});
    if (!cluster_.name.empty()) add_to_digest({cluster_.name});
    // Specs first, as records may come in a file before that of their device.
    std::vector<RecordFile> files;
    for (const v1::RecordFile& given : request_.files()) {
      InFile(given.name(), [&] { files.push_back(Read(given)); });
      add_to_digest({given.name(), files.back().hash});
      content_.files.push_back(given.name());
    }
    for (size_t i = 0; i < files.size(); ++i)
      InFile(content_.files[i], [&] { Add(std::exchange(files[i], {})); });
    const auto observe = [&](const v1::Observation& given) {
      Observe(given, find_program);
      add_to_digest(
          {given.name(), content_.observations.back().Digest(), std::to_string(given.time_us())});
    };
    std::ranges::for_each(served_, observe);
    std::ranges::for_each(request_.observations(), observe);
    content_.digest = digest.Digest();

    const ImportTable::Added added = table.Add(content_, request_.dry_run());
    response_.set_import_id(added.id);
    response_.set_observation_count(added.observations);
    response_.set_imported(added.count);
    response_.set_skipped(offered_ - added.count);
    response_.mutable_runs()->Assign(added.runs.begin(), added.runs.end());
    for (const auto& [id, json] : content_.specs) response_.add_sheets(id);
    return std::move(response_);
  }

 private:
  template <typename Action>
  void InFile(const std::string& name, const Action& action) {
    file_name_ = name;
    WithContext([&] { return name; }, action);
  }

  void Notice(const std::string& text) {
    response_.add_notices(file_name_ + ": " + ValidUtf8(text));
  }

  RecordFile Read(const v1::RecordFile& given) {
    RecordFile file = ReadRecordFile(
        given.content(), {{request_.device().empty() ? cluster_.device : request_.device(),
                           request_.threads(), request_.engine()}});
    for (const DeviceSpec& spec : file.specs) {
      RequirePlausible(spec, snapshot_.specs());
      specs_.insert(specs_.begin(), spec);
      content_.specs[spec.id] = SpecJson(spec);
    }
    return file;
  }

  void Add(RecordFile file) {
    for (const std::string& notice : file.notices) Notice(notice);
    for (const ServingResult& result : file.serving_results)
      WithContext([&] { return fmt::format("line {}", result.line); }, [&] { AddResult(result); });
    if (file.training) AddTrainingLog(*file.training);
    if (file.run)
      AddRun({std::move(*file.run), file.hash, file.executable, request_.label().empty()});
    if (file.profile) {
      file.rows = RecordsOf(*file.profile, file.hash);
    } else {
      for (Record& record : file.rows)
        WithContext([&] { return fmt::format("line {}", record.id); }, [&] { CheckRow(record); });
    }
    for (Record& record : file.rows) {
      if (!request_.label().empty()) record.label = request_.label();
      if (record.label.empty()) record.label = file_name_;
      content_.records.push_back(std::move(record));
      ++offered_;
    }
  }

  void AddResult(const ServingResult& result) {
    const v1::Workload& given = request_.served_workload();
    if (given.program_id().empty() && given.program_name().empty())
      BadInput("a serving benchmark's results need their model; add --model {}",
               result.model.empty() ? "with its config or name" : result.model);
    if (served_model_.empty()) served_model_ = result.model;
    if (!result.model.empty() && result.model != served_model_)
      BadInput("it is of {}, and an earlier run of {}; import each model's runs by themselves",
               result.model, served_model_);
    v1::Observation observation;
    observation.set_name(file_name_);
    observation.set_line(result.line);
    v1::Workload& workload = *observation.mutable_workload() = result.workload;
    workload.MergeFrom(given);
    if (!request_.engine().empty()) workload.set_engine(request_.engine());
    if (workload.engine().empty()) BadInput("it does not say which engine served it; add --engine");
    v1::ServingRun& run = *observation.mutable_serving();
    *run.mutable_load() = result.load;
    *run.mutable_settings() = result.settings;
    run.mutable_settings()->MergeFrom(request_.served_settings());
    if (run.settings().tp() == 0)
      BadInput("it does not say how many GPUs served it; add --tp, as in --tp 1");
    for (const auto& [metric, time_us] : result.times_us) {
      run.set_metric(metric);
      observation.set_time_us(time_us);
      served_.push_back(observation);
    }
  }

  void AddTrainingLog(const TrainingLog& log) {
    const v1::Workload& given = request_.served_workload();
    if (given.program_id().empty() && given.program_name().empty())
      BadInput("a training log needs its model; add --model with its config or name");
    v1::Observation& observation = served_.emplace_back();
    observation.set_name(file_name_);
    observation.set_line(log.line);
    observation.set_time_us(log.step_us);
    v1::Workload& workload = *observation.mutable_workload() = log.workload;
    workload.MergeFrom(given);
    if (!request_.engine().empty()) workload.set_engine(request_.engine());
    if (!cluster_.device.empty()) workload.set_device(cluster_.device);
    if (!request_.device().empty()) workload.set_device(request_.device());
    if (workload.device().empty())
      BadInput("the log does not name its GPU; add --device or --cluster");
    v1::TrainingRun& run = *observation.mutable_training() = log.run;
    run.mutable_cluster()->MergeFrom(request_.cluster());
  }

  void Observe(v1::Observation given, const ProgramFinder& find_program) {
    Checkpoint();
    v1::Workload& workload = *given.mutable_workload();
    if (workload.device().empty()) workload.set_device(request_.device());
    if (workload.engine().empty()) workload.set_engine(request_.engine());
    if (workload.threads() == 0) workload.set_threads(request_.threads());
    const auto place = [&] {
      return given.line() > 0 ? fmt::format("{}: line {}", given.name(), given.line())
                              : "the observation";
    };
    const std::string notice = WithContext(place, [&] {
      if (given.has_training()) {
        AddPlanObservation(snapshot_, given, find_program, content_);
      } else if (given.has_serving()) {
        AddServingObservation(snapshot_, given, find_program, content_);
      } else {
        return AddObservation(snapshot_, given, find_program, content_);
      }
      return std::string();
    });
    if (!notice.empty() && std::ranges::count(response_.notices(), notice) == 0)
      response_.add_notices(notice);
    if (std::ranges::count(content_.files, given.name()) == 0)
      content_.files.push_back(given.name());
  }

  void AddRun(RunPart part) {
    v1::BenchRun& run = *part.content.mutable_run();
    run.set_label(request_.label().empty() ? file_name_ : request_.label());
    if (!request_.commit().empty()) run.set_commit(request_.commit());
    for (const v1::CaseResult& result : part.content.results())
      offered_ += result.times_us_size() + (result.error().empty() ? 0 : 1);
    content_.runs.push_back(std::move(part));
  }

  void CheckRow(Record& record) {
    if (record.target.engine == kCollectivesEngine && request_.has_cluster()) {
      if (cluster_.name.empty())
        BadInput("the cluster has no name to keep its curves under; give its file a \"name\"");
      record.target.engine_version = std::string(kClusterPrefix) + cluster_.name;
    }
    if (record.target.device.empty())
      BadInput("the device is missing; fill it in, or add --device");
    if (record.target.engine.empty())
      BadInput("the engine is missing; fill it in, or add --engine");
    const DeviceSpec* device = Place(record.target);
    if (const std::optional<std::string> why = WhyImpossible(record, device)) BadInput("{}", *why);
  }

  std::vector<Record> RecordsOf(const EngineProfile& profile, const std::string& hash) {
    std::vector<Record> records = profile.Records();
    const std::string left_out = profile.Notice();
    if (records.empty())
      BadInput("the profile times no op that costd knows{}{}", left_out.empty() ? "" : ": ",
               left_out);
    for (Record& record : records) {
      record.target = {DeviceOf(profile, record.target.device),
                       request_.threads() > 0 ? request_.threads() : profile.threads,
                       request_.engine().empty() ? profile.engine : request_.engine(),
                       profile.engine_version};
      record.run = hash;
    }
    DropImpossible(records);
    if (!left_out.empty()) Notice(left_out);
    if (!profile.on_gpu && request_.device().empty())
      Notice("it is taken to be of this CPU; if it is not, import it with --device and --threads");
    return records;
  }

  // `named` is what the profile calls its GPU.
  std::string DeviceOf(const EngineProfile& profile, const std::string& named) const {
    const std::string& given = request_.device();
    if (given.empty()) {
      if (profile.on_gpu && named.empty())
        BadInput("the profile does not name its GPU; add --device, as in --device h100-sxm");
      if (profile.may_be_launches) {
        BadInput(
            "it was taken on a machine with a GPU but times no kernel, so its times may be those "
            "of launches; profile with ProfilerActivity.CUDA, or add --device cpu if it ran on the "
            "CPU");
      }
      return profile.on_gpu ? named : "cpu";
    }
    if (profile.on_gpu && (Lowercase(given) == "cpu" || costd::DeviceOf(given).is_cpu()))
      BadInput("the profile was taken on a GPU; name that with --device");
    if (!profile.on_gpu && FindSpec(BuiltinSpecs(), given) != nullptr)
      BadInput("the profile times no GPU kernel, so it cannot be of {}; leave out --device", given);
    // A spec of the user's own may be of the same GPU, say with a power cap.
    const DeviceSpec* ran_on = FindSpec(BuiltinSpecs(), named);
    const DeviceSpec* claimed = FindSpec(BuiltinSpecs(), given);
    if (ran_on != nullptr && claimed != nullptr && ran_on != claimed)
      BadInput("the profile was taken on {}, not on {}; leave out --device", ran_on->id, given);
    return given;
  }

  // A profile's shapes may overstate an op's work, as those of a sparse tensor do. So a few such
  // ops are left out, and only many show that the profile is not what it is taken for.
  void DropImpossible(std::vector<Record>& records) {
    const size_t all = records.size();
    std::string first;
    const size_t dropped = std::erase_if(records, [&](Record& record) {
      const DeviceSpec* device = Place(record.target);
      std::optional<std::string> why = WhyImpossible(record, device);
      if (why && RanAsTf32(record, device)) {
        record.kernel.dtype = "tf32";
        return false;
      }
      if (why && first.empty()) first = *why;
      return why.has_value();
    });
    if (dropped == 0) return;
    const std::string text = fmt::format("{} of its {} ops beat the device's limits", dropped, all);
    if (4 * dropped > all) BadInput("{}: {}", text, first);
    Notice(fmt::format("{}, and were left out: {}", text, first));
  }

  // Not every such kernel says so in its name.
  static bool RanAsTf32(Record record, const DeviceSpec* device) {
    if (record.kernel.dtype != "f32" || device == nullptr || !device->Computes("tf32"))
      return false;
    record.kernel.dtype = "tf32";
    return !WhyImpossible(record, device);
  }

  // Spells the target as the store does, and gives its device's spec, if it has one.
  const DeviceSpec* Place(Target& target) {
    const auto [entry, is_new] = places_.try_emplace(target);
    auto& [canonical, spec] = entry->second;
    if (is_new) {
      canonical = snapshot_.Canonical(target, specs_);
      const DeviceSpec* known = FindSpec(specs_, canonical.device);
      if (known == nullptr) known = FindSpec(snapshot_.specs(), canonical.device);
      if (known != nullptr) spec = *known;
      if (costd::DeviceOf(canonical.device).is_cpu())
        spec = NominalCpuSpec(canonical.device, canonical.threads);
      if (!spec && unknown_devices_.insert(canonical.device).second) {
        response_.add_notices(fmt::format(
            "the device '{}' has no spec, so its times cannot be checked, and only ops like its "
            "records can be estimated; import one",
            canonical.device));
      }
    }
    target = canonical;
    return spec ? &*spec : nullptr;
  }

  const Snapshot& snapshot_;
  const v1::ImportRecordsRequest& request_;
  parallel::Cluster cluster_;
  std::string file_name_;
  // Those of this import, the last first.
  std::vector<DeviceSpec> specs_;
  std::map<Target, std::pair<Target, std::optional<DeviceSpec>>> places_;
  std::set<std::string> unknown_devices_;
  // From training logs and the results of serving benchmarks, which must all be of one model.
  std::vector<v1::Observation> served_;
  std::string served_model_;
  ImportContent content_;
  int offered_ = 0;
  v1::ImportRecordsResponse response_;
};

}  // namespace

v1::ImportRecordsResponse ImportRecords(const Snapshot& snapshot, ImportTable& table,
                                        const v1::ImportRecordsRequest& request,
                                        const ProgramFinder& find_program) {
  if (request.files().empty() && request.observations().empty()) BadInput("name a file to import");
  return Importer(snapshot, request).Run(table, find_program);
}

}  // namespace costd
