#include "client/costctl/local_results.h"

#include "client/costctl/command_steps.h"
#include "client/costctl/estimate_text.h"
#include "client/costctl/outpost.h"

namespace costd {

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
