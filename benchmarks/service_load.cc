// The client of benchmarks/service.py. It prints one JSON object.
//
//   service_load ADDRESS latency|throughput DEVICE
//   service_load ADDRESS new-ops DEVICE DTYPE SEED
//   service_load ADDRESS soak DEVICE SECONDS
//
// It asks about the program "model", which must be registered and measured, and about products on
// DEVICE.

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <iostream>
#include <random>
#include <thread>

#include "base/json.h"
#include "base/quantiles.h"
#include "costd/v1/service.grpc.pb.h"

namespace costd {
namespace {

using Clock = std::chrono::steady_clock;
using Stub = v1::CostService::Stub;
using Random = std::mt19937_64;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Caller {
  std::shared_ptr<grpc::Channel> channel;
  Stub stub{channel};
};

// A connection of its own, with no retries to hide a failure.
Caller Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return {grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments)};
}

template <typename Request, typename Response>
void Ask(Caller& caller,
         grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
         const Request& request) {
  grpc::ClientContext context;
  Response response;
  const grpc::Status status = (caller.stub.*method)(&context, request, &response);
  if (!status.ok()) Fail(ErrorKind::kEnvironment, "{}", status.error_message());
  if constexpr (std::is_same_v<Response, v1::QuoteJobsResponse>) {
    for (const v1::Quote& quote : response.quotes()) {
      if (!quote.error().empty()) Fail(ErrorKind::kEnvironment, "{}", quote.error());
    }
  }
}

v1::EstimateOpRequest SomeProduct(const std::string& device, const std::string& dtype,
                                  Random& random) {
  const auto size = [&] {
    return std::lround(std::exp2(std::uniform_real_distribution(3.0, 13.0)(random)));
  };
  const int64_t depth = size();
  v1::EstimateOpRequest request;
  request.set_device(device);
  request.mutable_signature()->set_op("MatMul");
  request.mutable_signature()->set_dtype(dtype);
  request.mutable_signature()->set_inputs(fmt::format("{}x{};{}x{}", size(), depth, depth, size()));
  return request;
}

v1::Workload Model(int64_t batch) {
  v1::Workload workload;
  workload.set_program_name("model");
  (*workload.mutable_dims())["batch"] = batch;
  return workload;
}

v1::QuoteJobsRequest QuoteOf(int64_t batch, int64_t steps) {
  v1::QuoteJobsRequest request;
  v1::JobSpec& job = *request.add_jobs();
  *job.mutable_workload() = Model(batch);
  job.set_steps(steps);
  return request;
}

// One kind of call, which goes round a few dozen questions.
struct Case {
  std::string name;
  std::function<void(Caller&, size_t turn)> ask;
};

constexpr size_t kQuestions = 32;

template <typename Request, typename Response, typename Make>
Case CaseOf(const char* name,
            grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
            const Make& make) {
  std::vector<Request> requests(kQuestions);
  for (int64_t number = 1; Request& request : requests) make(number++, request);
  return {name,
          [=](Caller& caller, size_t turn) { Ask(caller, method, requests[turn % kQuestions]); }};
}

// Tells the server's share of a call from the client's.
void AskWithoutParsing(Caller& caller, size_t turn) {
  const grpc::internal::RpcMethod method("/costd.v1.CostService/Estimate",
                                         grpc::internal::RpcMethod::NORMAL_RPC);
  v1::EstimateRequest request;
  *request.mutable_workload() = Model(static_cast<int64_t>(1 + turn % kQuestions));
  grpc::ClientContext context;
  grpc::ByteBuffer reply;
  const grpc::Status status =
      grpc::internal::BlockingUnaryCall(caller.channel.get(), method, &context, request, &reply);
  if (!status.ok()) Fail(ErrorKind::kEnvironment, "{}", status.error_message());
}

// Each has been asked once.
std::vector<Case> RepeatedCases(Caller& caller, const std::string& device) {
  Random random(1);
  const auto nothing = [](int64_t, auto&) {};
  std::vector cases = {
      CaseOf("Ping", &Stub::Ping, nothing),
      CaseOf("Ping, for the noise", &Stub::Ping, nothing),
      CaseOf("EstimateOp", &Stub::EstimateOp,
             [&](int64_t, auto& request) { request = SomeProduct(device, "f32", random); }),
      CaseOf("QuoteJobs", &Stub::QuoteJobs,
             [](int64_t batch, auto& request) { request = QuoteOf(batch, 100); }),
      CaseOf("Estimate, totals only", &Stub::Estimate,
             [](int64_t batch, auto& request) {
               *request.mutable_workload() = Model(batch);
               request.set_totals_only(true);
             }),
      CaseOf("Estimate, with its ops", &Stub::Estimate,
             [](int64_t batch, auto& request) { *request.mutable_workload() = Model(batch); }),
      Case{"Estimate, with its ops left unparsed", AskWithoutParsing}};
  for (const Case& each : cases) {
    for (size_t turn = 0; turn < kQuestions; ++turn) each.ask(caller, turn);
  }
  return cases;
}

Json Latency(const std::string& address, const std::string& device) {
  constexpr size_t kRounds = 20'000;
  Caller caller = Connect(address);
  std::vector<Case> cases = RepeatedCases(caller, device);
  std::map<std::string, std::vector<double>> times;
  Random random(1);
  for (size_t round = 0; round < kRounds; ++round) {
    std::ranges::shuffle(cases, random);
    for (const Case& each : cases) {
      const Clock::time_point start = Clock::now();
      each.ask(caller, round);
      const double seconds = SecondsSince(start);
      times[each.name].push_back(1e6 * seconds);
    }
  }
  Json result;
  for (const auto& [name, all] : times) result[name] = {Quantile(all, 0.5), Quantile(all, 0.99)};
  return result;
}

// Calls a second, when each client calls again as soon as it has its answer.
double Saturate(std::vector<Caller>& callers, double seconds,
                const std::function<void(Caller&, size_t)>& ask) {
  std::atomic<size_t> calls = 0;
  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> clients;
    for (Caller& caller : callers) {
      clients.emplace_back([&] {
        while (SecondsSince(start) < seconds) ask(caller, calls++);
      });
    }
  }
  return static_cast<double>(calls) / SecondsSince(start);
}

std::vector<Caller> Clients(const std::string& address, int count) {
  std::vector<Caller> callers;
  for (int i = 0; i < count; ++i) callers.push_back(Connect(address));
  return callers;
}

Json Throughput(const std::string& address, const std::string& device) {
  constexpr int kRounds = 9;
  std::vector<Caller> callers = Clients(address, 8);
  const std::vector<Case> cases = RepeatedCases(callers[0], device);
  std::map<std::string, std::vector<double>> rates;
  for (int round = 0; round < kRounds; ++round) {
    for (const Case& each : cases) rates[each.name].push_back(Saturate(callers, 0.2, each.ask));
  }
  Json result;
  for (const auto& [name, all] : rates) result[name] = Quantile(all, 0.5);
  return result;
}

Json NewOps(const std::string& address, const std::string& device, const std::string& dtype,
            int seed) {
  constexpr int kBatches = 20;
  constexpr int kBatchOps = 5000;
  Caller caller = Connect(address);
  Random random(seed);
  double seconds = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    v1::EstimateOpsRequest request;
    request.set_device(device);
    for (int i = 0; i < kBatchOps; ++i) *request.add_ops() = SomeProduct("", dtype, random);
    const Clock::time_point start = Clock::now();
    Ask(caller, &Stub::EstimateOps, request);
    seconds += SecondsSince(start);
  }
  return {{"ops", kBatches * kBatchOps}, {"seconds", seconds}};
}

// One call in ten asks something new, so that what the server remembers keeps turning over.
Json Soak(const std::string& address, const std::string& device, double seconds) {
  std::vector<Caller> callers = Clients(address, 64);
  const std::vector<Case> cases = RepeatedCases(callers[0], device);
  std::atomic<int64_t> failures = 0;
  std::atomic<int64_t> slowest_us = 0;
  const double rate = Saturate(callers, seconds, [&](Caller& caller, size_t turn) {
    const Clock::time_point start = Clock::now();
    try {
      if (turn % 10 != 0) {
        cases[2 + turn % (cases.size() - 2)].ask(caller, turn / cases.size());
      } else if (Random random(turn); turn % 2000 != 0) {
        Ask(caller, &Stub::EstimateOp, SomeProduct(device, "f32", random));
      } else {
        Ask(caller, &Stub::QuoteJobs,
            QuoteOf(static_cast<int64_t>(1 + random() % 256), 1 + std::ssize(callers)));
      }
    } catch (const Error& error) {
      if (failures++ == 0) std::cerr << error.what() << '\n';
    }
    const int64_t took_us = std::llround(1e6 * SecondsSince(start));
    for (int64_t most = slowest_us;
         took_us > most && !slowest_us.compare_exchange_weak(most, took_us);) {
    }
  });
  return {
      {"calls", rate * seconds}, {"failures", failures.load()}, {"slowest_us", slowest_us.load()}};
}

Json Run(const std::vector<std::string>& words) {
  const std::string& mode = words.at(1);
  if (mode == "latency") return Latency(words[0], words.at(2));
  if (mode == "throughput") return Throughput(words[0], words.at(2));
  if (mode == "new-ops") return NewOps(words[0], words.at(2), words.at(3), std::stoi(words.at(4)));
  if (mode == "soak") return Soak(words[0], words.at(2), std::stod(words.at(3)));
  BadInput("there is no mode '{}'", mode);
}

}  // namespace
}  // namespace costd

int main(int argc, char** argv) { std::cout << costd::Run({argv + 1, argv + argc}).dump() << '\n'; }
