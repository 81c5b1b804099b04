#include "client/report/json_text.h"

#include <google/protobuf/json/json.h>
#include <gtest/gtest.h>

#include <sstream>

namespace costd {
namespace {

// By reflection, so that a new field cannot be left out of the hand-written printer.
void SetEveryField(v1::OpCount& op) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& fields = *v1::OpCount::GetReflection();
  for (int i = 0; i < v1::OpCount::descriptor()->field_count(); ++i) {
    const Field* field = v1::OpCount::descriptor()->field(i);
    if (field->type() == Field::TYPE_STRING) {
      fields.SetString(&op, field, "\n \"ops\": [\\\x1b\x7f größe");
    } else if (field->type() == Field::TYPE_ENUM) {
      fields.SetEnumValue(&op, field, 2);
    } else if (field->type() == Field::TYPE_DOUBLE) {
      fields.SetDouble(&op, field, 1e-7 / 3);
    } else {
      fields.SetInt64(&op, field, INT64_MAX - i);
    }
  }
}

TEST(JsonText, ProtobufReadsAnInspectionBackWhole) {
  v1::Inspection inspection;
  inspection.add_inputs()->set_name("\n \"ops\": [");
  for (const int more_ops : {0, 1, 1000}) {
    for (int i = 0; i < more_ops; ++i) SetEveryField(*inspection.add_ops());
    if (more_ops > 0) inspection.add_ops();
    std::ostringstream text;
    WriteJson(inspection, text);
    v1::Inspection read;
    ASSERT_TRUE(google::protobuf::json::JsonStringToMessage(text.str(), &read).ok());
    EXPECT_EQ(read.SerializeAsString(), inspection.SerializeAsString());
  }
}

}  // namespace
}  // namespace costd
