#include "server/worker/channel.h"

#include <sys/socket.h>

#include <cerrno>
#include <string>

namespace costd {
namespace {

template <typename Transfer>
bool TransferAll(char* data, size_t size, const Transfer& transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(data + done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

bool SendMessage(int fd, const google::protobuf::MessageLite& message) {
  const auto write = [fd](char* data, size_t size) { return send(fd, data, size, MSG_NOSIGNAL); };
  const uint64_t size = message.ByteSizeLong();
  std::string frame(reinterpret_cast<const char*>(&size), sizeof(size));
  return message.AppendToString(&frame) && TransferAll(frame.data(), frame.size(), write);
}

bool ReceiveMessage(int fd, google::protobuf::MessageLite& message) {
  const auto read = [fd](char* data, size_t size) { return recv(fd, data, size, 0); };
  uint64_t size = 0;
  if (!TransferAll(reinterpret_cast<char*>(&size), sizeof(size), read)) return false;
  std::string bytes(size, '\0');
  return TransferAll(bytes.data(), size, read) && message.ParseFromString(bytes);
}

}  // namespace costd
