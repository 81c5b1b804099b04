#include "client/report/json_text.h"

#include <fmt/compile.h>
#include <google/protobuf/json/json.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace costd {
namespace {

class OpWriter {
 public:
  void Add(const v1::OpCount& op) {
    text_ += R"(  {"name": )";
    Quote(op.name());
    Text("type", op.type());
    Text("scope", op.scope());
    if (op.has_macs()) Integer("macs", op.macs());
    if (op.has_flops()) Integer("flops", op.flops());
    if (op.has_bytes()) Integer("bytes", op.bytes());
    if (op.has_arithmetic_intensity()) {
      Key("arithmetic_intensity");
      text_ += fmt::format(FMT_COMPILE("{}"), op.arithmetic_intensity());
    }
    Integer("param_count", op.param_count());
    Integer("executions", op.executions());
    Text("output", op.output());
    if (op.has_unpriced()) Text("unpriced", op.unpriced());
    Text("phase", v1::Phase_Name(op.phase()));
    Text("forward_op", op.forward_op());
    text_ += '}';
  }

  std::string& text() { return text_; }

 private:
  void Key(std::string_view key) { text_.append(", \"").append(key).append("\": "); }

  void Integer(std::string_view key, int64_t value) {
    Key(key);
    text_.append(1, '"').append(fmt::format_int(value).c_str()).append(1, '"');
  }

  void Text(std::string_view key, std::string_view value) {
    Key(key);
    Quote(value);
  }

  // Protobuf has checked that it is UTF-8.
  void Quote(std::string_view value) {
    const auto needs_escape = [](unsigned char byte) {
      return byte < ' ' || byte == '"' || byte == '\\' || byte == 0x7F;
    };
    text_ += '"';
    while (true) {
      const size_t plain = std::ranges::find_if(value, needs_escape) - value.begin();
      text_ += value.substr(0, plain);
      if (plain == value.size()) break;
      text_ += fmt::format("\\u{:04x}", static_cast<int>(value[plain]));
      value.remove_prefix(plain + 1);
    }
    text_ += '"';
  }

  std::string text_;
};

}  // namespace

std::string JsonText(const google::protobuf::Message& message, bool indented) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = indented;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string text;
  const auto status = google::protobuf::json::MessageToJsonString(message, &text, options);
  if (!status.ok()) Fail(ErrorKind::kInternal, "cannot print the reply: {}", status.message());
  return text;
}

void WriteJson(v1::Inspection& inspection, std::ostream& out) {
  constexpr std::string_view kOpsStart = "\n \"ops\": [";
  constexpr size_t kChunkBytes = 1 << 16;
  google::protobuf::RepeatedPtrField<v1::OpCount> ops;
  ops.Swap(inspection.mutable_ops());
  const std::string rest = JsonText(inspection);
  ops.Swap(inspection.mutable_ops());
  const size_t gap = rest.find(kOpsStart) + kOpsStart.size();

  OpWriter writer;
  writer.text() = rest.substr(0, gap);
  for (const char* separator = "\n"; const v1::OpCount& op : inspection.ops()) {
    writer.text() += std::exchange(separator, ",\n");
    writer.Add(op);
    if (writer.text().size() < kChunkBytes) continue;
    out << writer.text();
    writer.text().clear();
  }
  out << writer.text() << "\n " << rest.substr(gap);
}

}  // namespace costd
