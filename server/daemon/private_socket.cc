#include "server/daemon/private_socket.h"

namespace costd {
namespace {

std::string TemporaryFolder() {
  // A socket's path has about 100 bytes, and stands in a URI.
  constexpr size_t kLongestFolder = 70;
  std::error_code error;
  const std::string base = std::filesystem::temp_directory_path(error);
  const bool fits = base.starts_with('/') && base.size() <= kLongestFolder &&
                    base.find_first_of("%?# ") == std::string::npos;
  return fits ? base : "/tmp";
}

}  // namespace

PrivateSocket::PrivateSocket() : folder_(TemporaryFolder()) {}

std::string PrivateSocket::address() const {
  return "unix:" + (folder_.path() / "socket").string();
}

}  // namespace costd
