#pragma once

#include <string>

namespace costd {

// How to reach a server. Each may be left out.
struct ClientOptions {
  std::string token;
  // PEM files: the authority that signed the server's certificate, and this client's own. Any of
  // them turns TLS on.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  // TLS with the system's authorities.
  bool tls = false;
  // Lets a token go to another machine without TLS.
  bool insecure = false;
  // For each call, its retries included. It stops the job that the call waits for.
  double timeout_seconds = 0;
};

}  // namespace costd
