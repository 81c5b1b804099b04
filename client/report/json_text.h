#pragma once

#include <ostream>
#include <string>

#include "costd/v1/inspect.pb.h"

namespace costd {

// Protobuf's JSON mapping, with the fields' own names, and defaults spelt out.
std::string JsonText(const google::protobuf::Message& message, bool indented = true);

// The same JSON, with a line for each op. Protobuf's printer would take longer over 100,000 ops
// than all the rest of the command.
void WriteJson(v1::Inspection& inspection, std::ostream& out);

}  // namespace costd
