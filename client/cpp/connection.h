#pragma once

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <mutex>
#include <set>

#include "client/cpp/client.h"
#include "costd/v1/service.grpc.pb.h"
#include "proto/status.h"

namespace costd {

using Stub = v1::CostService::Stub;

inline constexpr size_t kChunkBytes = 1 << 20;

// Makes calls of each shape, and turns their statuses into errors.
class Client::Connection {
 public:
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
             ClientOptions options)
      : stub_(channel), address_(std::move(address)), options_(std::move(options)) {}

  template <typename Request, typename Response>
  Response Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
               const Request& request) {
    Call call(*this);
    Response response;
    Check((stub_.*method)(&call.context, request, &response));
    return response;
  }

  template <typename Request, typename Response, typename Handle>
  void Receive(std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                             const Request&),
               const Request& request, const Handle& handle) {
    if (request.ByteSizeLong() > kLargestMessageBytes) {
      Fail(ErrorKind::kTooLarge, "the inputs pass 1 GB; use a smaller batch");
    }
    Call call(*this);
    const auto reader = (stub_.*method)(&call.context, request);
    for (Response response; reader->Read(&response);) handle(response);
    Check(reader->Finish());
  }

  // Sends `request` once for each chunk of `bytes`.
  template <typename Request, typename Response>
  Response Send(std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*,
                                                                             Response*),
                Request request, std::string_view bytes) {
    Call call(*this);
    Response response;
    const auto writer = (stub_.*method)(&call.context, &response);
    for (size_t offset = 0; offset == 0 || offset < bytes.size(); offset += kChunkBytes) {
      request.set_chunk(bytes.substr(offset, kChunkBytes));
      // Finish says why a write failed.
      if (!writer->Write(request)) break;
    }
    writer->WritesDone();
    Check(writer->Finish());
    return response;
  }

  void Cancel();
  void RequireNotCancelled() const;

 private:
  // A call that Cancel can reach. One that an exception leaves unfinished is cancelled too.
  struct Call {
    explicit Call(Connection& connection);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    Connection& owner;
    grpc::ClientContext context;
  };

  void Check(const grpc::Status& status) const;

  Stub stub_;
  std::string address_;
  ClientOptions options_;
  std::mutex mutex_;
  std::atomic<bool> cancelled_ = false;
  std::set<grpc::ClientContext*> calls_;
};

}  // namespace costd
