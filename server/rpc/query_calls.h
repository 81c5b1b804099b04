#pragma once

#include "base/lru_cache.h"
#include "costd/v1/service.grpc.pb.h"
#include "server/queries/forecaster.h"
#include "server/rpc/gate.h"
#include "server/rpc/thread_pool.h"

namespace costd {

template <typename Base, template <typename> class... Methods>
struct WithAll {
  using Type = Base;
};
template <typename Base, template <typename> class First, template <typename> class... Rest>
struct WithAll<Base, First, Rest...> : WithAll<First<Base>, Rest...> {};

// The calls that a scheduler repeats. They take and give bytes, so that a request which has come
// before is answered with no parsing, on the thread that received it.
class QueryCalls
    : public WithAll<v1::CostService::Service, v1::CostService::WithRawCallbackMethod_Estimate,
                     v1::CostService::WithRawCallbackMethod_EstimateBatch,
                     v1::CostService::WithRawCallbackMethod_EstimateOp,
                     v1::CostService::WithRawCallbackMethod_EstimateOps,
                     v1::CostService::WithRawCallbackMethod_QuoteJobs,
                     v1::CostService::WithRawCallbackMethod_LookupProgram,
                     v1::CostService::WithRawCallbackMethod_LookupOp,
                     v1::CostService::WithRawCallbackMethod_GetMeasurement,
                     v1::CostService::WithRawCallbackMethod_Ping>::Type {
 public:
  using Reactor = grpc::ServerUnaryReactor;
  using Context = grpc::CallbackServerContext;
  using Bytes = grpc::ByteBuffer;

  QueryCalls(Gate& gate, Coordinator& coordinator, Forecaster& forecaster);

  Reactor* Estimate(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* EstimateBatch(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* EstimateOp(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* EstimateOps(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* QuoteJobs(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* LookupProgram(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* LookupOp(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* GetMeasurement(Context* context, const Bytes* request, Bytes* reply) override;
  Reactor* Ping(Context* context, const Bytes* request, Bytes* reply) override;

 private:
  enum class RestsOn : uint8_t { kEstimator, kStore };

  struct Query {
    Gate::Call call;
    Context* context;
    const Bytes* request;
    Bytes* reply;
    RestsOn basis;
  };

  struct Reply {
    int64_t revision;
    grpc::Slice bytes;
  };

  // `answer(request, response)` gives false for a reply that may be another next time.
  template <typename Request, typename Response, typename Answer>
  Reactor* Serve(const Query& query, const Answer& answer);
  Reactor* ServeBytes(const Query& query, std::function<bool(grpc::Slice&)> answer);

  Gate& gate_;
  Coordinator& coordinator_;
  Forecaster& forecaster_;
  LruCache<Reply> replies_;
  ThreadPool pool_;
};

}  // namespace costd
