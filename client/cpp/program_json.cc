#include "client/cpp/program_json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/json/json.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "costd/v1/program.pb.h"

namespace costd {
namespace {

using Json = nlohmann::json;

Json ParseJson(std::string_view text) {
  const auto check = [](int depth, Json::parse_event_t event, Json& value) {
    constexpr int kDeepest = 32;
    if (depth > kDeepest) BadInput("the JSON is nested more than {} deep", kDeepest);
    // Protobuf would read it as 0.
    if (event == Json::parse_event_t::array_end && std::ranges::any_of(value, &Json::is_null)) {
      BadInput("a list holds null; put a value there");
    }
    return true;
  };
  const auto parse = [&](const auto& characters) {
    return Json::parse(characters, check, /*allow_exceptions=*/true,
                       /*ignore_comments=*/true);
  };
  try {
    const bool big_endian = text.starts_with("\xFE\xFF");
    if (!big_endian && !text.starts_with("\xFF\xFE")) return parse(text);
    std::u16string wide;
    for (size_t i = 2; i + 1 < text.size(); i += 2) {
      wide += static_cast<char16_t>(static_cast<uint8_t>(text[big_endian ? i : i + 1]) * 256 +
                                    static_cast<uint8_t>(text[big_endian ? i + 1 : i]));
    }
    return parse(wide);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    BadInput("this is not valid JSON: {}", message.substr(message.find(']') + 2));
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

std::string ProgramFromJson(std::string_view text) {
  if (text.empty()) BadInput("the file is empty; it should hold a costd.v1.Program as JSON");
  Json json = ParseJson(text);
  QuoteInputSizes(json);
  v1::Program program;
  if (const auto status = google::protobuf::json::JsonStringToMessage(json.dump(), &program);
      !status.ok()) {
    BadInput("this is not a costd.v1.Program: {}", status.message());
  }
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
