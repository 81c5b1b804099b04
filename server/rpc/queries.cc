#include "server/rpc/queries.h"

#include <algorithm>
#include <span>

#include "cost/nightly/nightly.h"
#include "cost/predict/inspect.h"
#include "cost/predict/op_queries.h"
#include "server/jobs/measurements.h"

namespace costd {
namespace {

using RestsOn = QueryCalls::RestsOn;

// What is unknown now may be uploaded next.
template <typename Results>
bool AllSucceeded(const Results& results) {
  return std::ranges::all_of(results, [](const auto& each) { return each.error().empty(); });
}

// Whether any of these estimates writes. Its reply must then not be cached: the same request from
// a reader would get it, and one from a writer would write nothing.
template <typename Requests>
bool PrepareWrites(QueryCalls& calls, const QueryCalls::Context* context, std::string_view method,
                   const Requests& requests) {
  const bool refines =
      std::ranges::any_of(requests, [](const auto& each) { return each.refine_seconds() != 0; });
  const bool observes = std::ranges::any_of(requests, &v1::EstimateRequest::has_observed_us);
  if (refines) calls.PrepareToWrite(context, method, "refining an estimate");
  if (observes) calls.PrepareToWrite(context, method, "storing an observation");
  return refines || observes;
}

void AddEstimates(QueryCalls& calls, Forecaster& forecaster) {
  calls.AddCached<v1::EstimateRequest, v1::CostReport>(
      "Estimate", RestsOn::kEstimator, [&](const auto& request, auto& response, auto* context) {
        const bool writes = PrepareWrites(calls, context, "Estimate", std::span(&request, 1));
        response = forecaster.Estimate(request, CheckOf(context));
        return !writes;
      });
  calls.AddCached<v1::EstimateBatchRequest, v1::EstimateBatchResponse>(
      "EstimateBatch", RestsOn::kEstimator,
      [&](const auto& request, auto& response, auto* context) {
        const bool writes = PrepareWrites(calls, context, "EstimateBatch", request.requests());
        response = forecaster.EstimateBatch(request, CheckOf(context));
        return !writes && AllSucceeded(response.results());
      });
  calls.AddCached<v1::EstimateOpRequest, v1::OpCost>(
      "EstimateOp", RestsOn::kEstimator, [&](const auto& request, auto& response, auto*) {
        v1::EstimateOpsRequest list;
        *list.add_ops() = request;
        v1::EstimateOpsResponse costs;
        forecaster.EstimateOps(list, costs);
        response = std::move(*costs.mutable_ops(0));
        return true;
      });
  calls.AddCached<v1::EstimateOpsRequest, v1::EstimateOpsResponse>(
      "EstimateOps", RestsOn::kEstimator, [&](const auto& request, auto& response, auto*) {
        forecaster.EstimateOps(request, response);
        return true;
      });
  calls.AddCached<v1::QuoteJobsRequest, v1::QuoteJobsResponse>(
      "QuoteJobs", RestsOn::kEstimator, [&](const auto& request, auto& response, auto*) {
        response = forecaster.QuoteJobs(request);
        return AllSucceeded(response.quotes());
      });
  calls.Add<v1::RankRequest>("Rank",
                             [&](const auto& request, auto*) { return forecaster.Rank(request); });
  calls.Add<v1::PlanRequest>("Plan", [&](const auto& request, auto* context) {
    if (request.has_observed_us()) calls.PrepareToWrite(context, "Plan", "storing an observation");
    return forecaster.Plan(request);
  });
  calls.Add<v1::EstimateServingRequest>("EstimateServing", [&](const auto& request, auto* context) {
    if (request.has_observed_ttft_us() || request.has_observed_tpot_us() ||
        request.has_observed_duration_us())
      calls.PrepareToWrite(context, "EstimateServing", "storing an observation");
    return forecaster.EstimateServing(request);
  });
  calls.Add<v1::PlanServingRequest>(
      "PlanServing", [&](const auto& request, auto*) { return forecaster.PlanServing(request); });
  calls.Add<v1::EstimateCollectiveRequest>("EstimateCollective", [&](const auto& request, auto*) {
    return forecaster.EstimateCollective(request);
  });
  calls.Add<v1::GetAccuracyRequest>(
      "GetAccuracy", [&](const auto& request, auto*) { return forecaster.GetAccuracy(request); });
}

void AddLookups(QueryCalls& calls, Store& store, Programs& programs) {
  calls.AddCached<v1::LookupProgramRequest, v1::CostReport>(
      "LookupProgram", RestsOn::kStore, [&](const auto& request, auto& response, auto*) {
        response = LookupProgram(store, programs, *programs.Resolved(request));
        return true;
      });
  calls.AddCached<v1::LookupOpRequest, v1::LookupOpResponse>(
      "LookupOp", RestsOn::kStore, [&](const auto& request, auto& response, auto*) {
        response = store.LookupOp(request);
        return true;
      });
  calls.AddCached<v1::GetMeasurementRequest, v1::CostReport>(
      "GetMeasurement", RestsOn::kStore, [&](const auto& request, auto& response, auto*) {
        response = GetMeasurement(store, request.id(), request.include_samples());
        return true;
      });
}

void AddProgramQueries(QueryCalls& calls, Programs& programs) {
  calls.Add<v1::InspectRequest>("Inspect", [&](const auto& given, auto*) {
    const auto request = programs.Resolved(given);
    v1::Inspection inspection;
    Inspect(*programs.Imported(request->workload()), *request, inspection);
    return inspection;
  });
  calls.Add<v1::InferTypesRequest>("InferTypes",
                                   [](const auto& request, auto*) { return InferTypes(request); });
}

void AddRunQueries(QueryCalls& calls, Store& store, Forecaster& forecaster) {
  calls.Add<v1::CompareRequest>("Compare", [&](const auto& request, auto* context) {
    return Compare(store.runs(), request, [&](const v1::Side& side) {
      if (side.has_measurement_id()) return GetMeasurement(store, side.measurement_id());
      v1::EstimateRequest estimate;
      *estimate.mutable_workload() = side.workload();
      return forecaster.Estimate(estimate, CheckOf(context));
    });
  });
  calls.Add<v1::GetHistoryRequest>(
      "GetHistory", [&](const auto& request, auto*) { return GetHistory(store.runs(), request); });
}

}  // namespace

void AddQueries(QueryCalls& calls, ServiceParts& parts) {
  AddEstimates(calls, parts.forecaster);
  AddLookups(calls, parts.store, parts.programs);
  AddProgramQueries(calls, parts.programs);
  AddRunQueries(calls, parts.store, parts.forecaster);
}

}  // namespace costd
