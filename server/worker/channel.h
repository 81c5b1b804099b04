#pragma once

#include <google/protobuf/message_lite.h>

// Length-prefixed messages on the socket between the server and a worker.
namespace costd {

// The worker's end of the socket.
inline constexpr int kWorkerChannelFd = 3;

// Both block, and give false when the other side has gone.
bool SendMessage(int fd, const google::protobuf::MessageLite& message);
bool ReceiveMessage(int fd, google::protobuf::MessageLite& message);

}  // namespace costd
