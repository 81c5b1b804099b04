#include "runtime/import/paddle/desc_import.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "costd/paddle/model.pb.h"
#include "runtime/import/paddle/graph.h"
#include "runtime/import/paddle/weights.h"

namespace costd::paddle {
namespace {

using Slots = google::protobuf::RepeatedPtrField<OpDesc::Slot>;

// Kinds of variable.
constexpr int kDenseTensor = 7;
constexpr int kFeedList = 9;
constexpr int kFetchList = 10;
constexpr int kRaw = 17;

enum class AttrKind : uint8_t {
  kInt = 0,
  kFloat = 1,
  kText = 2,
  kInts = 3,
  kFloats = 4,
  kBool = 6,
  kBools = 7,
  kLong = 9,
  kLongs = 11,
  kDoubles = 12,
  kDouble = 15,
  kScalar = 16,
  kScalars = 17,
};

double NumberOf(const Scalar& scalar) {
  if (scalar.has_long_value()) return static_cast<double>(scalar.long_value());
  return scalar.has_bool_value() ? static_cast<double>(scalar.bool_value()) : scalar.double_value();
}

// Nothing for the kinds that no supported op needs.
std::optional<Attribute> ReadAttribute(const Attr& attr) {
  if (attr.kind() < 0 || attr.kind() > UINT8_MAX) return std::nullopt;
  switch (static_cast<AttrKind>(attr.kind())) {
    case AttrKind::kInt:
      return int64_t{attr.int_value()};
    case AttrKind::kFloat:
      return double{attr.float_value()};
    case AttrKind::kText:
      return ValidUtf8(attr.text());
    case AttrKind::kInts:
      return Ints(attr.ints().begin(), attr.ints().end());
    case AttrKind::kFloats:
      return Floats(attr.floats().begin(), attr.floats().end());
    case AttrKind::kBool:
      return static_cast<int64_t>(attr.bool_value());
    case AttrKind::kBools:
      return Ints(attr.bools().begin(), attr.bools().end());
    case AttrKind::kLong:
      return attr.long_value();
    case AttrKind::kLongs:
      return Ints(attr.longs().begin(), attr.longs().end());
    case AttrKind::kDoubles:
      return Floats(attr.doubles().begin(), attr.doubles().end());
    case AttrKind::kDouble:
      return attr.double_value();
    case AttrKind::kScalar:
      return attr.scalar().has_long_value() ? Attribute(attr.scalar().long_value())
                                            : Attribute(NumberOf(attr.scalar()));
    case AttrKind::kScalars: {
      Floats numbers;
      for (const Scalar& scalar : attr.scalars()) numbers.push_back(NumberOf(scalar));
      return numbers;
    }
  }
  return std::nullopt;
}

std::string Renamed(const std::string& name, const OpSpelling* spelling) {
  for (const std::string& rename : Words(spelling != nullptr ? spelling->renames : "")) {
    if (rename.starts_with(name + ">")) return rename.substr(name.size() + 1);
  }
  return name;
}

Attributes ReadAttributes(const OpDesc& op, const OpSpelling* spelling) {
  Attributes attrs;
  for (const Attr& attr : op.attrs()) {
    const std::optional<Attribute> value = ReadAttribute(attr);
    const std::string name = Renamed(attr.name(), spelling);
    // Of several lists under one new name, only one has entries.
    const bool empty = attr.ints().empty() && attr.floats().empty() && attr.longs().empty() &&
                       attr.bools().empty() && attr.scalars().empty();
    if (value && !(empty && attrs.Has(name))) attrs.Set(name, *value);
  }
  if (spelling == nullptr) return attrs;
  if (const int64_t code = attrs.Int("dtype", -1); code < 0) {
    attrs.Erase("dtype");
  } else if (const std::optional<DType> dtype = DTypeFromCode(code)) {
    attrs.Set("dtype", OnnxCode(*dtype));
  } else {
    BadInput("Paddle's data type {} is not supported", code);
  }
  // It holds what a 32-bit `value` cannot.
  if (const std::string text = attrs.Text("str_value", ""); !text.empty()) {
    const std::optional<int64_t> whole = ParseInt(text);
    attrs.Set("value", whole ? Attribute(*whole) : Attribute(std::strtod(text.c_str(), nullptr)));
  }
  return attrs;
}

// "attr=A|B" and "-A" name the slots A and B.
std::vector<std::string> SlotNames(const std::string& role) {
  return Split(role.substr(role.find_first_of("=-") + 1), '|');
}

const OpDesc::Slot* FindSlotInUse(const Slots& slots, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto slot = std::ranges::find(slots, name, &OpDesc::Slot::name);
    if (slot != slots.end() && !slot->variables().empty()) return &*slot;
  }
  return nullptr;
}

// Null unless costd knows the op, and every input that it is given.
const OpSpelling* SpellingOf(const OpDesc& op) {
  const OpSpelling* spelling = FindByOldType(op.type());
  if (spelling == nullptr) return nullptr;
  std::set<std::string> known;
  for (const std::string& role : Words(spelling->operands)) {
    std::ranges::copy(SlotNames(role), std::inserter(known, known.end()));
  }
  const auto is_known = [&](const OpDesc::Slot& slot) {
    return slot.variables().empty() || known.contains(slot.name());
  };
  return std::ranges::all_of(op.inputs(), is_known) ? spelling : nullptr;
}

class DescImporter {
 public:
  Program Import(const BlockDesc& block) && {
    for (const VarDesc& variable : block.vars()) {
      variables_[variable.name()] = &variable;
      const int kind = variable.type().kind();
      if (variable.persistable() && kind != kFeedList && kind != kFetchList && kind != kRaw) {
        current_[variable.name()] = graph_.AddWeight(variable.name(), RequireType(variable.name()));
      }
    }
    for (const OpDesc& op : block.ops()) {
      WithContext([&] { return fmt::format("op {}", op.type()); }, [&] { ReadOp(op); });
    }
    return std::move(graph_).Finish();
  }

 private:
  std::optional<DeclaredType> TypeOf(const std::string& name) const {
    const auto variable = variables_.find(name);
    if (variable == variables_.end() || variable->second->type().kind() != kDenseTensor) return {};
    const TensorDesc& tensor = variable->second->type().dense().tensor();
    const std::optional<DType> dtype = DTypeFromCode(tensor.data_type());
    if (!dtype) return {};
    return Declare(*dtype, {tensor.dims().begin(), tensor.dims().end()});
  }

  DeclaredType RequireType(const std::string& name) const {
    if (std::optional<DeclaredType> type = TypeOf(name)) return std::move(*type);
    BadInput("the variable '{}' is not a dense tensor of a supported type", name);
  }

  ValueId Current(const std::string& name) const {
    if (const auto value = current_.find(name); value != current_.end()) return value->second;
    BadInput("it needs '{}', which no input, weight or earlier op defines", name);
  }

  static const std::string& Only(const Slots& slots, const std::string& name) {
    const OpDesc::Slot* slot = FindSlotInUse(slots, {name});
    if (slot == nullptr) BadInput("its '{}' is missing", name);
    return slot->variables(0);
  }

  ValueIds Read(const OpDesc::Slot* slot) const {
    ValueIds values;
    if (slot == nullptr) return values;
    for (const std::string& name : slot->variables()) values.push_back(Current(name));
    return values;
  }

  // A variable may be written many times. Each time makes a new value.
  void Write(const OpDesc::Slot* slot, WrittenOp& op) {
    ValueIds& values = op.results.emplace_back();
    if (slot == nullptr) {
      values.push_back(kNoValue);
      return;
    }
    for (const std::string& name : slot->variables()) {
      values.push_back(current_[name] = graph_.AddResult(name, TypeOf(name)));
      if (op.name.empty()) op.name = name;
    }
  }

  void ReadOp(const OpDesc& desc) {
    WrittenOp op{.type = desc.type(), .spelling = SpellingOf(desc)};
    op.attrs = ReadAttributes(desc, op.spelling);
    if (op.type == "feed") {
      const std::string& name = Only(desc.outputs(), "Out");
      current_[name] = graph_.AddInput(name, RequireType(name), op.attrs.Int("col", 0));
      return;
    }
    if (op.type == "fetch") {
      const std::string& name = Only(desc.inputs(), "X");
      graph_.AddOutput(name, Current(name), op.attrs.Int("col", 0));
      return;
    }
    op.scope = op.attrs.Text("struct_name", op.attrs.Text("op_namescope", ""));
    if (op.spelling != nullptr) {
      ReadKnown(desc, op);
    } else {
      ReadUnknown(desc, op);
    }
    if (op.name.empty()) op.name = op.type;
    graph_.AddOp(op);
  }

  void ReadKnown(const OpDesc& desc, WrittenOp& op) {
    for (const std::string& role : Words(op.spelling->operands)) {
      ValueIds& values = op.operands.emplace_back();
      if (role.starts_with('-')) continue;
      values = Read(FindSlotInUse(desc.inputs(), SlotNames(role)));
      // An attribute may name variables in place of its value.
      const auto attr = std::ranges::find_if(desc.attrs(), [&](const Attr& each) {
        return role.starts_with(Renamed(each.name(), op.spelling) + "=");
      });
      if (!values.empty() || attr == desc.attrs().end()) continue;
      if (attr->has_variable()) values.push_back(Current(attr->variable()));
      for (const std::string& name : attr->variables()) values.push_back(Current(name));
    }
    for (const std::string& role : Words(op.spelling->results)) {
      if (!role.starts_with('-')) Write(FindSlotInUse(desc.outputs(), SlotNames(role)), op);
    }
  }

  // Control flow reads variables that only its own blocks write.
  void ReadUnknown(const OpDesc& desc, WrittenOp& op) {
    for (const OpDesc::Slot& slot : desc.inputs()) {
      for (const std::string& name : slot.variables()) {
        if (current_.contains(name)) op.operands.push_back({current_.at(name)});
      }
    }
    for (const OpDesc::Slot& slot : desc.outputs()) Write(&slot, op);
  }

  Graph graph_;
  std::unordered_map<std::string, const VarDesc*> variables_;
  std::unordered_map<std::string, ValueId> current_;
};

}  // namespace
}  // namespace costd::paddle

namespace costd {

Program ImportPaddleDesc(std::string_view bytes) {
  // Parsed, a file can take a hundred times its size.
  constexpr int64_t kLargestBytes = 64'000'000;
  if (std::ssize(bytes) > kLargestBytes) {
    Fail(ErrorKind::kTooLarge, "a .pdmodel file cannot pass {}", FormatBytes(kLargestBytes));
  }
  paddle::ProgramDesc desc;
  if (!desc.ParseFromString(bytes) || desc.blocks().empty()) {
    BadInput("this is not a Paddle model, or it is cut off; export or copy it again");
  }
  return paddle::DescImporter().Import(desc.blocks(0));
}

}  // namespace costd
