#include "server/rpc/query_calls.h"

#include <algorithm>

#include "server/queries/catalogues.h"

namespace costd {
namespace {

using Reactor = QueryCalls::Reactor;

constexpr size_t kRememberedBytes = 32'000'000;
constexpr size_t kLargestRememberedRequest = 1 << 18;
constexpr size_t kLargestRememberedReply = 1 << 22;
// Beside those that wait for a turn to refine.
constexpr size_t kMostQueryThreads = 64;

// Empty for one that is too large to remember.
std::string KeyOf(std::string_view method, const grpc::ByteBuffer& request) {
  grpc::Slice bytes;
  if (request.Length() > kLargestRememberedRequest ||
      !(request.TrySingleSlice(&bytes).ok() || request.DumpToSingleSlice(&bytes).ok()))
    return "";
  std::string key;
  key.reserve(method.size() + 1 + bytes.size());
  key.append(method).append(1, ' ').append(reinterpret_cast<const char*>(bytes.begin()),
                                           bytes.size());
  return key;
}

void Parse(grpc::ByteBuffer bytes, google::protobuf::MessageLite& request) {
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !request.ParseFromZeroCopyStream(&reader))
    BadInput("the request is not a {}", request.GetTypeName());
}

grpc::Slice Serialize(const google::protobuf::MessageLite& response) {
  const size_t size = response.ByteSizeLong();
  if (size > INT32_MAX) Fail(ErrorKind::kTooLarge, "the reply passes 2 GB; ask for less at a time");
  grpc_slice bytes = grpc_slice_malloc(size);
  std::ignore = response.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  return {bytes, grpc::Slice::STEAL_REF};
}

bool Refines(const v1::EstimateRequest& request) { return request.refine_seconds() != 0; }

// What is unknown now may be uploaded next.
template <typename Results>
bool AllSucceeded(const Results& results) {
  return std::ranges::all_of(results, [](const auto& each) { return each.error().empty(); });
}

}  // namespace

QueryCalls::QueryCalls(Gate& gate, Coordinator& coordinator, Forecaster& forecaster)
    : gate_(gate),
      coordinator_(coordinator),
      forecaster_(forecaster),
      replies_(kRememberedBytes),
      pool_(kMostQueryThreads + coordinator.options().queue_limit) {}

Reactor* QueryCalls::ServeBytes(const Query& query, std::function<bool(grpc::Slice&)> answer) {
  Reactor* reactor = query.context->DefaultReactor();
  bool handed_over = false;
  const grpc::Status status = gate_.Try(query.call, [&] {
    Catalogues& catalogues = coordinator_.catalogues();
    // Read first, so that a reply is never older than the revision that it is kept under.
    const int64_t revision = query.basis == RestsOn::kEstimator ? catalogues.RevisionOfEstimates()
                                                                : catalogues.RevisionOfLookups();
    std::string key = KeyOf(query.call.method, *query.request);
    if (std::optional<Reply> known = replies_.Find(key); known && known->revision == revision) {
      *query.reply = Bytes(&known->bytes, 1);
      ++gate_.stats().Of(query.call.method).remembered;
      return;
    }
    pool_.Run([this, query, reactor, revision, key = std::move(key), answer = std::move(answer)] {
      reactor->Finish(gate_.Pass(query.call, [&] {
        replies_.StartEpoch(coordinator_.catalogues().RevisionOfEstimates());
        grpc::Slice bytes;
        if (answer(bytes) && !key.empty() && bytes.size() <= kLargestRememberedReply)
          replies_.Keep(key, {revision, bytes}, bytes.size());
        *query.reply = Bytes(&bytes, 1);
      }));
    });
    handed_over = true;
  });
  if (!handed_over) reactor->Finish(gate_.End(query.call, status));
  return reactor;
}

template <typename Request, typename Response, typename Answer>
Reactor* QueryCalls::Serve(const Query& query, const Answer& answer) {
  return ServeBytes(query, [bytes = query.request, answer](grpc::Slice& reply) {
    google::protobuf::Arena arena;
    auto* request = google::protobuf::Arena::Create<Request>(&arena);
    // A reply that is made elsewhere would be copied into an arena.
    Response on_heap;
    auto* response = std::is_same_v<Response, v1::EstimateOpsResponse>
                         ? google::protobuf::Arena::Create<Response>(&arena)
                         : &on_heap;
    Parse(*bytes, *request);
    const bool lasts = answer(*request, *response);
    reply = Serialize(*response);
    return lasts;
  });
}

Reactor* QueryCalls::Ping(Context* context, const Bytes* /*request*/, Bytes* reply) {
  Reactor* reactor = context->DefaultReactor();
  reactor->Finish(gate_.Pass({context, __func__, Role::kRead}, [&] {
    const grpc::Slice nothing;
    *reply = Bytes(&nothing, 1);
  }));
  return reactor;
}

Reactor* QueryCalls::Estimate(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::EstimateRequest, v1::CostReport>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kEstimator},
      [this, context](const auto& asked, auto& response) {
        if (Refines(asked)) gate_.access().Require(*context, Role::kWrite);
        response = forecaster_.Estimate(asked, CheckOf(context));
        return !Refines(asked);
      });
}

Reactor* QueryCalls::EstimateBatch(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::EstimateBatchRequest, v1::EstimateBatchResponse>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kEstimator},
      [this, context](const auto& asked, auto& response) {
        const bool refines = std::ranges::any_of(asked.requests(), Refines);
        if (refines) gate_.access().Require(*context, Role::kWrite);
        response = forecaster_.EstimateBatch(asked, CheckOf(context));
        return !refines && AllSucceeded(response.results());
      });
}

Reactor* QueryCalls::EstimateOp(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::EstimateOpRequest, v1::OpCost>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kEstimator},
      [this, context](const auto& asked, auto& response) {
        v1::EstimateOpsRequest list;
        *list.add_ops() = asked;
        v1::EstimateOpsResponse costs;
        forecaster_.EstimateOps(list, CheckOf(context), costs);
        response = std::move(*costs.mutable_ops(0));
        return true;
      });
}

Reactor* QueryCalls::EstimateOps(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::EstimateOpsRequest, v1::EstimateOpsResponse>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kEstimator},
      [this, context](const auto& asked, auto& response) {
        forecaster_.EstimateOps(asked, CheckOf(context), response);
        return true;
      });
}

Reactor* QueryCalls::QuoteJobs(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::QuoteJobsRequest, v1::QuoteJobsResponse>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kEstimator},
      [this, context](const auto& asked, auto& response) {
        response = forecaster_.QuoteJobs(asked, CheckOf(context));
        return AllSucceeded(response.quotes());
      });
}

Reactor* QueryCalls::LookupProgram(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::LookupProgramRequest, v1::CostReport>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kStore},
      [this](const auto& asked, auto& response) {
        response = coordinator_.LookupProgram(*coordinator_.programs().Resolved(asked));
        return true;
      });
}

Reactor* QueryCalls::LookupOp(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::LookupOpRequest, v1::LookupOpResponse>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kStore},
      [this](const auto& asked, auto& response) {
        response = coordinator_.store().LookupOp(asked);
        return true;
      });
}

Reactor* QueryCalls::GetMeasurement(Context* context, const Bytes* request, Bytes* reply) {
  return Serve<v1::GetMeasurementRequest, v1::CostReport>(
      {{context, __func__, Role::kRead}, context, request, reply, RestsOn::kStore},
      [this](const auto& asked, auto& response) {
        response = coordinator_.GetMeasurement(asked);
        return true;
      });
}

}  // namespace costd
