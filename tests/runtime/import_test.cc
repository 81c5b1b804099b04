#include "runtime/import/import.h"

#include <onnx/onnx_pb.h>

#include <random>

#include "runtime/import/onnx_split.h"
#include "tests/support/matchers.h"
#include "tests/support/programs.h"

namespace costd {
namespace {

void AddNode(onnx::GraphProto& graph, const std::string& op, const std::vector<std::string>& inputs,
             const std::string& output) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
}

// From x, of 2x20, to y.
onnx::ModelProto EmptyModel() {
  onnx::ModelProto model;
  model.set_ir_version(10);
  model.add_opset_import()->set_version(20);
  onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
  input.set_name("x");
  onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const int size : {2, 20}) type.mutable_shape()->add_dim()->set_dim_value(size);
  model.mutable_graph()->add_output()->set_name("y");
  return model;
}

std::string DenseModel(const std::string& weight_bytes) {
  onnx::ModelProto model = EmptyModel();
  onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
  weight.set_name("w");
  weight.set_data_type(onnx::TensorProto::FLOAT);
  weight.mutable_dims()->Add(20);
  weight.mutable_dims()->Add(20);
  weight.set_raw_data(weight_bytes);
  AddNode(*model.mutable_graph(), "Softmax", {"p"}, "y");
  AddNode(*model.mutable_graph(), "MatMul", {"x", "w"}, "p");
  return model.SerializeAsString();
}

Program Import(const std::string& bytes) { return ImportProgram(v1::PROGRAM_FORMAT_ONNX, bytes); }

TEST(Import, SplittingLeavesAGraphThatPointsAtItsWeights) {
  const std::string weights(1600, 'w');
  const std::string file = DenseModel(weights);
  const std::string graph = SplitOffWeights(file);
  EXPECT_LT(graph.size(), 250);
  EXPECT_EQ(graph, SplitOffWeights(DenseModel(std::string(1600, 'v'))));

  const WeightLocation location = Import(graph).values.at(0).location.value_or(WeightLocation{});
  EXPECT_EQ(location.file, kModelFile);
  EXPECT_EQ(file.substr(location.offset, weights.size()), weights);
}

TEST(Import, SortsAGraphDeeperThanTheCallStack) {
  constexpr int kDepth = 100'000;
  onnx::ModelProto model = EmptyModel();
  for (int i = kDepth; i > 0; --i) {
    AddNode(*model.mutable_graph(), "Neg", {i == 1 ? "x" : std::to_string(i - 1)},
            i == kDepth ? "y" : std::to_string(i));
  }
  const Program program = Import(model.SerializeAsString());
  EXPECT_EQ(program.nodes.front().name, "1");
  EXPECT_EQ(program.nodes.back().name, "y");
}

TEST(Import, ARecursiveFunctionIsRefused) {
  onnx::ModelProto model = EmptyModel();
  AddNode(*model.mutable_graph(), "Again", {"x"}, "y");
  model.mutable_graph()->mutable_node(0)->set_domain("local");
  onnx::FunctionProto& function = *model.add_functions();
  function.set_name("Again");
  function.set_domain("local");
  function.add_input("x");
  function.add_output("y");
  *function.add_node() = model.graph().node(0);
  EXPECT_THAT([&] { Import(model.SerializeAsString()); }, FailsWith("call itself"));
}

TEST(Import, DamagedFilesCompileOrGiveAUsersError) {
  const std::string whole = SplitOffWeights(DenseModel(std::string(1600, 'w')));
  std::mt19937 random(3);
  int compiled = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      Lowered(Import(SplitOffWeights(damaged)));
      ++compiled;
    } catch (const Error& error) {
      ASSERT_EQ(ExitStatus(error.kind()), 2) << error.what();
    }
  }
  EXPECT_GT(compiled, 0);
  EXPECT_LT(compiled, 5000);
}

}  // namespace
}  // namespace costd
