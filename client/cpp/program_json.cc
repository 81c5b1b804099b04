#include "client/cpp/program_json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/json/json.h>

#include <algorithm>

#include "base/error.h"

namespace costd {
namespace {

// Protobuf would read a null in a list as 0.
void RefuseNullsInLists(const Json& value) {
  if (!value.is_structured()) return;
  for (const Json& item : value) {
    if (item.is_null() && value.is_array()) BadInput("a list holds null; put a value there");
    RefuseNullsInLists(item);
  }
}

void QuoteInputSizes(Json& program) {
  if (!program.contains("inputs") || !program["inputs"].is_array()) return;
  for (Json& input : program["inputs"]) {
    if (!input.contains("shape") || !input["shape"].is_array()) continue;
    for (Json& dim : input["shape"]) {
      if (dim.is_number_float() && dim != dim.get<int64_t>())
        BadInput("{} is not a size", dim.dump());
      if (dim.is_number()) dim = std::to_string(dim.get<int64_t>());
    }
  }
}

}  // namespace

std::string ProgramFromJson(Json json) {
  RefuseNullsInLists(json);
  QuoteInputSizes(json);
  v1::Program program;
  if (const auto status = google::protobuf::json::JsonStringToMessage(json.dump(), &program);
      !status.ok()) {
    BadInput("this is not a costd.v1.Program: {}", status.message());
  }
  return BytesOfProgram(program);
}

std::string BytesOfProgram(const v1::Program& program) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    if (!program.SerializeToCodedStream(&stream))
      Fail(ErrorKind::kTooLarge, "the program is too large");
  }
  return bytes;
}

}  // namespace costd
