#include "client/costctl/local_results.h"

#include "base/file.h"
#include "client/costctl/command_steps.h"
#include "client/costctl/estimate_text.h"
#include "client/costctl/session.h"

namespace costd {
namespace {

// A service in this process, on a temporary store that starts with what the server knows of this
// CPU. The user's own store may be on a network's disk, which a cluster's nodes cannot share.
class Outpost {
 public:
  explicit Outpost(const ServerChoice& server)
      : folder_(std::filesystem::temp_directory_path()),
        session_("", OnOwnStore(server.embedded), server.login),
        there_(server.address, server.login),
        fingerprint_(here().ListDevices().devices(0).fingerprint()) {
    // So that a refusal comes before the work.
    there_.FileResults({});
    here().FileResults(FactsIn(there_));
  }

  Client& here() { return session_.client(); }
  Client& there() { return there_; }

  v1::FileResultsRequest FactsIn(Client& store) const {
    v1::GetCpuFactsRequest request;
    request.set_device(fingerprint_);
    v1::FileResultsRequest results;
    *results.mutable_facts() = store.GetCpuFacts(request).facts();
    return results;
  }

  // Those that are there already are skipped.
  void CopyCalibration(Client& from, Client& to) const {
    v1::ExportRecordsRequest request;
    // Without its thread count.
    request.set_device(fingerprint_.substr(0, fingerprint_.rfind(", ")));
    request.set_label("calibration");
    v1::ImportRecordsRequest import;
    v1::RecordFile& file = *import.add_files();
    if (from.ExportRecords(request, [&](std::string_view csv) { *file.mutable_content() += csv; }) >
        0)
      to.ImportRecords(import);
  }

  // `send` gets a client of the store here that Ctrl-C has not stopped.
  void Send(const std::function<void(Client&)>& send) {
    try {
      send(*session_.NewEmbeddedClient());
    } catch (const Error& error) {
      folder_.Keep();
      Fail(error.kind(),
           "{}. The results are kept in {}; `costctl export` and `costctl import` can move their "
           "records",
           error.what(), StorePath().string());
    }
  }

 private:
  std::filesystem::path StorePath() const { return folder_.path() / "results.db"; }

  ServerOptions OnOwnStore(ServerOptions options) const {
    options.store = StorePath();
    return options;
  }

  PrivateFolder folder_;
  Session session_;
  Client there_;
  std::string fingerprint_;
};

}  // namespace

void MeasureHere(const ServerChoice& server, const CommandFlags& flags) {
  if (IsRegisteredName(flags.model.model))
    BadInput("--local needs the model's own file; a registered program stays on the server");
  Outpost outpost(server);
  CommandFlags with_samples = flags;
  with_samples.samples = true;
  v1::CostReport report = TakeMeasurement(outpost.here(), with_samples);
  outpost.Send([&](Client& here) {
    v1::FileResultsRequest results = outpost.FactsIn(here);
    *results.mutable_report() = std::move(report);
    outpost.there().Upload(flags.model.model, Weights::kSkip);
    report = outpost.there().FileResults(results).report();
  });
  if (flags.samples) {
    v1::GetMeasurementRequest request;
    request.set_id(report.id());
    request.set_include_samples(true);
    report = outpost.there().GetMeasurement(request);
  }
  PrintReport(flags, report);
}

void CalibrateHere(const ServerChoice& server, const CommandFlags& flags) {
  Outpost outpost(server);
  outpost.CopyCalibration(outpost.there(), outpost.here());
  v1::Calibration calibration;
  std::optional<Error> failure;
  try {
    calibration = RunCalibration(outpost.here(), flags);
  } catch (const Error& error) {
    failure = error;
  }
  // Also what was timed before Ctrl-C.
  outpost.Send([&](Client& here) {
    outpost.there().FileResults(outpost.FactsIn(here));
    outpost.CopyCalibration(here, outpost.there());
  });
  if (failure) throw Error(*failure);
  PrintNotices(calibration.notices());
  Print(flags, calibration, EstimateText(calibration));
}

}  // namespace costd
