#pragma once

#include <memory>
#include <string>

#include "server/options.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace costd {

// The running service. Destroying it cancels the calls in flight and waits for their workers.
// See RunWorkerIfAsked.
class Server {
 public:
  // With no address, it can be reached only through InProcessChannel. Calls are neither
  // encrypted nor authenticated.
  explicit Server(const ServerOptions& options, const std::string& address = "");
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // With the port that was bound.
  const std::string& address() const { return address_; }
  std::shared_ptr<grpc::Channel> InProcessChannel();

 private:
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace costd
