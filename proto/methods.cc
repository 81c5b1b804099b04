#include "proto/methods.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/generated_message_reflection.h>

#include "costd/v1/service.pb.h"

namespace costd {

// The file is parsed alone. Its descriptor would have all that it imports built too, in every
// command.
std::vector<ApiMethod> ApiMethods() {
  const auto& table = descriptor_table_costd_2fv1_2fservice_2eproto;
  google::protobuf::FileDescriptorProto file;
  std::vector<ApiMethod> methods;
  if (!file.ParseFromArray(table.descriptor, table.size)) return methods;
  for (const google::protobuf::MethodDescriptorProto& method : file.service(0).method())
    methods.push_back({method.name(), method.options().has_idempotency_level()});
  return methods;
}

}  // namespace costd
