#include "server/queries/record_transfer.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cost/profiles/record_file.h"
#include "cost/store/run_table.h"

namespace costd {
namespace {

std::vector<Record> RecordsOfProfile(const RecordFile& file,
                                     const v1::ImportRecordsRequest& request) {
  const EngineProfile& profile = file.profile.value();
  Target target{request.device(), request.threads() > 0 ? request.threads() : profile.threads,
                request.engine().empty() ? profile.engine : request.engine(),
                profile.engine_version};
  if (target.device.empty()) target.device = profile.on_gpu ? profile.device_name : "cpu";
  if (target.device.empty())
    BadInput("the profile does not name its GPU; add --device, as in --device h100-sxm");
  if (profile.on_gpu && Lowercase(target.device) == "cpu")
    BadInput("the profile was taken on a GPU; name that with --device");
  std::vector<Record> records = profile.Records();
  if (records.empty())
    BadInput("the profile times no op that costd knows{}{}", profile.Notice().empty() ? "" : ": ",
             profile.Notice());
  for (Record& record : records) {
    record.target = target;
    record.run = file.hash;
  }
  return records;
}

}  // namespace

v1::ImportRecordsResponse ImportRecords(const Catalogue& catalogue, RecordTable& table,
                                        const v1::ImportRecordsRequest& request) {
  if (request.files().empty()) BadInput("name a file to import");
  v1::ImportRecordsResponse response;
  std::vector<Record> records;
  std::vector<Sheet> sheets;
  // With the hashes of their files.
  std::vector<std::pair<v1::RecordRunRequest, std::string>> runs;
  for (const v1::RecordFile& given : request.files()) {
    WithContext(
        [&] { return given.name(); },
        [&] {
          RecordFile file = ReadRecordFile(
              given.content(), {{request.device(), request.threads(), request.engine()}});
          if (file.profile) {
            file.rows = RecordsOfProfile(file, request);
            if (const std::string notice = file.profile->Notice(); !notice.empty())
              response.add_notices(given.name() + ": " + ValidUtf8(notice));
            if (!file.profile->on_gpu && request.device().empty())
              response.add_notices(given.name() +
                                   ": it is taken to be of this CPU; if it is not, import it with "
                                   "--device and --threads");
          }
          if (file.run) {
            v1::BenchRun& run = *file.run->mutable_run();
            run.set_label(request.label().empty() ? given.name() : request.label());
            if (!request.commit().empty()) run.set_commit(request.commit());
            runs.emplace_back(std::move(*file.run), file.hash);
          }
          for (const std::string& notice : file.notices)
            response.add_notices(given.name() + ": " + notice);
          std::ranges::move(file.sheets, std::back_inserter(sheets));
          for (Record& record : file.rows) {
            if (record.target.device.empty())
              BadInput("line {}: the device is missing; fill it in, or add --device", record.id);
            if (record.target.engine.empty())
              BadInput("line {}: the engine is missing; fill it in, or add --engine", record.id);
            if (!request.label().empty()) record.label = request.label();
            if (record.label.empty()) record.label = given.name();
            records.push_back(std::move(record));
          }
        });
  }
  std::map<Target, Target> canonical;
  std::set<std::string> unknown;
  for (Record& record : records) {
    const auto [entry, is_new] = canonical.try_emplace(record.target);
    if (is_new) entry->second = catalogue.Canonical(record.target, sheets);
    record.target = entry->second;
    const std::string& device = record.target.device;
    if (is_new && CpuOf(device).empty() && FindSheet(sheets, device) == nullptr &&
        FindSheet(catalogue.sheets(), device) == nullptr)
      unknown.insert(device);
  }
  for (const std::string& device : unknown)
    response.add_notices(fmt::format(
        "the device '{}' has no sheet, so only ops like its records can be estimated; import one",
        device));
  std::map<std::string, std::string> texts;
  for (const Sheet& sheet : sheets) texts[sheet.id] = SheetJson(sheet);
  int offered = static_cast<int>(records.size());
  response.set_imported(table.Add(records, texts, [&](sqlite::Database& database) {
    int added = 0;
    for (const auto& [run, hash] : runs) {
      added += RunTable::Insert(database, run, hash);
      for (const v1::CaseResult& result : run.results())
        offered += result.times_us_size() + (result.error().empty() ? 0 : 1);
      if (std::ranges::count(response.runs(), run.run().label()) == 0)
        response.add_runs(run.run().label());
    }
    return added;
  }));
  response.set_skipped(offered - response.imported());
  for (const auto& [id, text] : texts) response.add_sheets(id);
  return response;
}

void ExportRecords(const Catalogue& catalogue, RecordTable& table,
                   const v1::ExportRecordsRequest& request,
                   const std::function<void(const v1::ExportRecordsResponse&)>& reply) {
  constexpr int kPageRecords = 4000;
  const auto wanted = catalogue.Filter(request.device(), request.engine());
  v1::ExportRecordsResponse response;
  response.set_chunk(RecordCsvHeader());
  reply(response);
  std::vector<Target> targets;
  std::ranges::copy_if(catalogue.Targets(), std::back_inserter(targets), wanted);
  const auto page_after = [&](int64_t id) {
    return table.Page(targets, request.label(), id, kPageRecords);
  };
  for (std::vector<Record> page = page_after(0); !page.empty(); page = page_after(page.back().id)) {
    response.Clear();
    for (const Record& record : page) *response.mutable_chunk() += RecordCsvLine(record);
    response.set_exported(static_cast<int>(page.size()));
    reply(response);
  }
}

}  // namespace costd
