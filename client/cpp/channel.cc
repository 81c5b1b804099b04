#include "client/cpp/channel.h"

#include <grpcpp/grpcpp.h>

#include "base/json.h"
#include "costd/v1/service.grpc.pb.h"
#include "proto/address.h"
#include "proto/credentials.h"
#include "proto/methods.h"
#include "proto/status.h"

namespace costd {
namespace {

std::string RetryPolicy() {
  Json names;
  for (const ApiMethod& method : ApiMethods()) {
    if (method.is_repeatable)
      names.push_back({{"service", v1::CostService::service_full_name()}, {"method", method.name}});
  }
  const Json policy = {{"maxAttempts", 5},
                       {"initialBackoff", "0.1s"},
                       {"maxBackoff", "1s"},
                       {"backoffMultiplier", 2},
                       {"retryableStatusCodes", Json::array({"UNAVAILABLE"})}};
  return Json{{"methodConfig", Json::array({{{"name", names}, {"retryPolicy", policy}}})}}.dump();
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const std::string& address,
                                                         const ClientOptions& options) {
  if (!IsToken(options.token)) BadInput("a token is one word of ASCII characters");
  if (options.certificate_file.empty() != options.key_file.empty())
    BadInput("a client certificate needs both --cert and --key");
  if (options.tls || !options.ca_file.empty() || !options.certificate_file.empty()) {
    return grpc::SslCredentials(
        {ReadPem(options.ca_file), ReadPem(options.key_file), ReadPem(options.certificate_file)});
  }
  if (!options.token.empty() && !options.insecure && !Address(address).IsLocal())
    BadInput(
        "the token would cross the network unencrypted; add --ca or --tls, or else --insecure");
  return grpc::InsecureChannelCredentials();
}

}  // namespace

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const ClientOptions& options) {
  if (address.find(':') == std::string::npos) {
    BadInput("'{}' is not an address; write HOST:PORT or unix:PATH", address);
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessageBytes);
  // http_proxy is for the web, and would take models on a detour.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or a new channel would inherit the back-off of one that failed.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetServiceConfigJSON(RetryPolicy());
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 16 << 20);
  // By default it would stay away from a restarted server for up to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return grpc::CreateCustomChannel(address, CredentialsFor(address, options), arguments);
}

}  // namespace costd
