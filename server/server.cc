#include "server/server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <sys/stat.h>

#include "proto/address.h"
#include "proto/status.h"
#include "server/rpc/service.h"

namespace costd {

Server::Server(const ServerOptions& options, const std::string& address)
    : parts_(std::make_unique<ServiceParts>(options)), service_(MakeService(*parts_)) {
  grpc::EnableDefaultHealthCheckService(!address.empty());
  grpc::ServerBuilder builder;
  builder.RegisterService(service_.get());
  const int64_t limit = options.upload_limit_bytes;
  builder.SetMaxReceiveMessageSize(
      limit > 0 && limit < kLargestMessageBytes ? static_cast<int>(limit) : kLargestMessageBytes);
  if (address.empty()) {
    server_ = builder.BuildAndStart();
    if (!server_) Fail(ErrorKind::kEnvironment, "cannot start the service");
    return;
  }
  const Address parsed(address);
  parsed.RequireSocketFree();
  int port = 0;
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A client whose machine has gone would keep its job and its session.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddListeningPort(address, parts_->gate.access().Credentials(), &port);
  // A socket is its owner's alone from the moment that it exists.
  const mode_t old_mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
  server_ = builder.BuildAndStart();
  umask(old_mask);
  if (!server_ || port == 0) {
    Fail(ErrorKind::kEnvironment,
         "cannot listen on {}; check that the port is free, or that the socket's folder exists{}",
         address,
         options.security.certificate.empty() ? "" : ", and that the key is the certificate's");
  }
  address_ = parsed.WithPort(port);
  server_->GetHealthCheckService()->SetServingStatus("costd.v1.CostService", true);
}

Server::~Server() {
  parts_->operations.Stop();
  // For the last replies to get out.
  const std::chrono::milliseconds grace(drained_ ? 250 : 0);
  server_->Shutdown(std::chrono::system_clock::now() + grace);
}

void Server::Drain(const std::function<bool()>& wait) {
  drained_ = true;
  if (grpc::HealthCheckServiceInterface* health = server_->GetHealthCheckService())
    health->Shutdown();
  Turns& turns = parts_->coordinator.turns();
  turns.Close();
  while ((turns.taken() || parts_->busy_calls > 0) && wait()) {
  }
}

const CallStats& Server::calls() const { return parts_->gate.stats(); }

Server::Load Server::CurrentLoad() const {
  Coordinator& coordinator = parts_->coordinator;
  return {coordinator.store().operations().CountQueued(), coordinator.waiting_calls(),
          coordinator.turns().taken(), coordinator.sessions(), coordinator.store().revision()};
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessageBytes);
  return server_->InProcessChannel(arguments);
}

}  // namespace costd
