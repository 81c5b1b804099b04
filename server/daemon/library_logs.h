#pragma once

namespace costd {

// Gives the warnings of gRPC and protobuf the form of our own lines.
void CaptureLibraryLogs();

}  // namespace costd
