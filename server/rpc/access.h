#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <string>
#include <vector>

#include "server/options.h"

namespace costd {

// Each holds those before it.
enum class Role : uint8_t { kNone, kRead, kWrite };

// Who may do what. Immutable.
class Access {
 public:
  explicit Access(SecurityOptions options);

  // Throws unless the caller has that role.
  void Require(const grpc::ServerContextBase& context, Role needed) const;
  // They refer to this.
  std::shared_ptr<grpc::ServerCredentials> Credentials() const;

 private:
  class Doorman;
  using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

  struct Token {
    std::string secret;
    Role role;
  };

  bool is_open() const { return options_.tokens.empty() && options_.client_ca.empty(); }
  void ReadTokens();
  Role RoleOf(const Metadata& metadata) const;
  Role RoleOf(const grpc::AuthContext& connection) const;
  std::string Refusal() const;

  SecurityOptions options_;
  std::vector<Token> tokens_;
};

}  // namespace costd
