#include "server/rpc/access.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_metadata_processor.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/credentials.h"
#include "server/log.h"

namespace costd {
namespace {

std::string_view TextOf(const grpc::string_ref& text) { return {text.data(), text.size()}; }

// In a time that tells nothing of where they differ.
bool Matches(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace

// Turns strangers away before their request is read, and from reflection too. gRPC has this only
// with TLS. A health probe has no way to log in.
class Access::Doorman final : public grpc::AuthMetadataProcessor {
 public:
  explicit Doorman(const Access& access) : access_(access) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* connection,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const auto path = metadata.find(":path");
    if ((path != metadata.end() && path->second.starts_with("/grpc.health.v1.Health/")) ||
        access_.RoleOf(metadata) != Role::kNone || access_.RoleOf(*connection) != Role::kNone)
      return grpc::Status::OK;
    LogSparingly(LogLevel::kWarning, "refused a client that did not log in");
    return {grpc::UNAUTHENTICATED, access_.Refusal()};
  }

 private:
  const Access& access_;
};

Access::Access(SecurityOptions options) : options_(std::move(options)) {
  if (options_.certificate.empty() != options_.key.empty())
    BadInput("TLS needs both --tls-cert and --tls-key");
  if (!options_.client_ca.empty() && options_.certificate.empty())
    BadInput("client certificates need TLS; add --tls-cert and --tls-key");
  if (!options_.writers.empty() && options_.client_ca.empty())
    BadInput("--writers names clients' certificates; add --client-ca");
  if (!options_.tokens.empty()) ReadTokens();
}

// No message quotes the file, since any word of it may be a token.
void Access::ReadTokens() {
  constexpr size_t kShortestToken = 16;
  const std::string file = options_.tokens.string();
  int number = 0;
  for (const std::string& line : Split(DecodeText(MappedFile(file).bytes()), '\n')) {
    ++number;
    std::string role;
    std::string secret;
    std::istringstream(line) >> role >> secret;
    if (role.empty() || role.starts_with('#')) continue;
    role = Lowercase(role);
    if (role != "read" && role != "write")
      BadInput("{}, line {}: start it with the role, read or write, and then the token", file,
               number);
    if (secret.size() < kShortestToken || !IsToken(secret)) {
      BadInput(
          "{}, line {}: a token needs {} ASCII characters or more; `openssl rand -hex 32` makes "
          "one",
          file, number, kShortestToken);
    }
    tokens_.push_back({secret, role == "read" ? Role::kRead : Role::kWrite});
  }
  if (tokens_.empty()) BadInput("{} holds no token; write lines such as `read TOKEN`", file);
  if ((std::filesystem::status(file).permissions() & std::filesystem::perms::others_read) !=
      std::filesystem::perms::none)
    Log(LogLevel::kWarning, "every user can read the tokens; chmod the file to 600",
        {{"file", file}});
}

Role Access::RoleOf(const Metadata& metadata) const {
  constexpr std::string_view kScheme = "bearer ";
  const auto header = metadata.find("authorization");
  if (header == metadata.end()) return Role::kNone;
  const std::string_view text = TextOf(header->second);
  if (Lowercase(text.substr(0, kScheme.size())) != kScheme) return Role::kNone;
  Role role = Role::kNone;
  for (const Token& token : tokens_) {
    if (Matches(text.substr(kScheme.size()), token.secret)) role = std::max(role, token.role);
  }
  return role;
}

Role Access::RoleOf(const grpc::AuthContext& connection) const {
  // The handshake has verified any certificate that there is.
  if (options_.client_ca.empty() ||
      connection.FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty())
    return Role::kNone;
  for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
    for (const grpc::string_ref& name : connection.FindPropertyValues(property)) {
      if (std::ranges::count(options_.writers, TextOf(name)) > 0) return Role::kWrite;
    }
  }
  return Role::kRead;
}

std::string Access::Refusal() const {
  if (options_.tokens.empty())
    return "this server needs a client certificate; use --cert and --key";
  return "this server needs a token that it knows; set COSTD_TOKEN, or use --token-file";
}

void Access::Require(const grpc::ServerContextBase& context, Role needed) const {
  if (is_open()) return;
  Role role = RoleOf(context.client_metadata());
  if (role < needed && !options_.client_ca.empty()) {
    if (const auto connection = context.auth_context()) role = std::max(role, RoleOf(*connection));
  }
  if (role == Role::kNone) throw Error(ErrorKind::kUnauthenticated, Refusal());
  if (role < needed) {
    Fail(ErrorKind::kDenied,
         "you may only read from this server; ask its operator for the role `write`");
  }
}

std::shared_ptr<grpc::ServerCredentials> Access::Credentials() const {
  if (options_.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(options_.client_ca.empty()
                                            ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                            : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_key_cert_pairs.push_back({ReadPem(options_.key), ReadPem(options_.certificate)});
  tls.pem_root_certs = ReadPem(options_.client_ca);
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::SslServerCredentials(tls);
  if (!is_open()) credentials->SetAuthMetadataProcessor(std::make_shared<Doorman>(*this));
  return credentials;
}

}  // namespace costd
