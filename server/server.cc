#include "server/server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>
#include <sys/stat.h>

#include "proto/status.h"
#include "server/address.h"
#include "server/service.h"

namespace costd {

Server::Server(const ServerOptions& options, const std::string& address)
    : service_(MakeService(options)) {
  grpc::ServerBuilder builder;
  builder.RegisterService(service_.get());
  builder.SetMaxReceiveMessageSize(kLargestMessageBytes);
  if (address.empty()) {
    server_ = builder.BuildAndStart();
    if (!server_) Fail(ErrorKind::kEnvironment, "cannot start the service");
    return;
  }
  const ListenAddress parsed(address);
  parsed.RequireSocketFree();
  int port = 0;
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  // A socket is its owner's alone from the moment that it exists.
  const mode_t old_mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
  server_ = builder.BuildAndStart();
  umask(old_mask);
  if (!server_ || port == 0) {
    Fail(ErrorKind::kEnvironment,
         "cannot listen on {}; check that the port is free, or that the socket's folder exists",
         address);
  }
  address_ = parsed.WithPort(port);
}

Server::~Server() { server_->Shutdown(std::chrono::system_clock::now()); }

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessageBytes);
  return server_->InProcessChannel(arguments);
}

}  // namespace costd
