#pragma once

#include <string>

#include "base/file.h"

namespace costd {

// A temporary folder that only this user can enter, for the socket of a private server.
class PrivateSocket {
 public:
  PrivateSocket();

  std::string address() const;

 private:
  PrivateFolder folder_;
};

}  // namespace costd
