#include "runtime/exec/executable.h"

#include <algorithm>

#include "base/checked_math.h"
#include "runtime/exec/arena_plan.h"
#include "runtime/exec/evaluate.h"
#include "runtime/exec/seed.h"

namespace costd {

Executable::Executable(Program program, Backend& backend)
    : program_(std::move(program)), backend_(backend) {
  for (const Node& node : program_.nodes) {
    if (!HasOutputElements(program_, node)) continue;
    Step step{.node = &node,
              .kernel = WithContext([&] { return Describe(node); },
                                    [&] { return backend_.MakeKernel(program_, node); })};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.HasInput(i)) continue;
      if (const ValueId root = program_.Root(node.inputs[i]); program_.values[root].constant) {
        step.weight_offsets[i] = weights_.Reserve(program_, root, *step.kernel, i);
      }
    }
    steps_.push_back(std::move(step));
  }
  PlanActivations();
}

void Executable::PlanActivations() {
  // One for each value, then one for each step's scratch space.
  std::vector<Lifetime> buffers(program_.values.size());
  const int64_t end = std::ssize(steps_);
  for (int64_t index = 0; index < end; ++index) {
    const Step& step = steps_[index];
    for (const ValueId input : step.node->inputs) {
      if (input != kNoValue) buffers[program_.Root(input)].last = index;
    }
    for (const ValueId output : step.node->outputs) {
      buffers[output] = {program_.type(output).bytes(), index, index};
    }
    buffers.push_back({step.kernel->scratch_bytes(), index, index});
  }
  for (const ProgramInput& input : program_.inputs) {
    buffers[input.value] = {program_.type(input.value).bytes(), 0, end};
  }
  for (const ProgramOutput& output : program_.outputs) {
    buffers[program_.Root(output.value)].last = end;
  }

  ArenaPlan plan = PlanArena(buffers, kBufferAlignment);
  for (size_t index = 0; index < steps_.size(); ++index) {
    steps_[index].scratch_offset = plan.offsets[program_.values.size() + index];
  }
  arena_offsets_ = std::move(plan.offsets);
  arena_bytes_ = plan.bytes;
}

int64_t Executable::RequiredBytes() const {
  int64_t largest_input = 0;
  for (const ProgramInput& input : program_.inputs) {
    largest_input = std::max(largest_input, program_.type(input.value).bytes());
  }
  return CheckedAdd(weight_bytes(), std::max(weights_.TemporaryBytes(program_),
                                             CheckedAdd(arena_bytes_, largest_input)));
}

void Executable::Load(const WeightFiles& files, const std::map<std::string, Tensor>& given) {
  weight_buffer_ = backend_.Allocate(weight_bytes());
  weights_.Fill(program_, files, EvaluatorOn(backend_), weight_buffer_.get());
  arena_ = backend_.Allocate(arena_bytes_);
  for (const ProgramInput& input : program_.inputs) {
    const Value& value = program_.values[input.value];
    const Tensor data = given.contains(value.name) ? given.at(value.name) : SeededTensor(value);
    if (data.type() != value.type) {
      BadInput("input '{}' was compiled as {}, not {}", value.name, ToString(value.type),
               ToString(data.type()));
    }
    std::copy_n(data.data(), value.type.bytes(), InArena(input.value));
  }
  BindKernels();
}

int64_t Executable::ViewOffset(ValueId id) const {
  return program_.values[id].offset * SizeOf(program_.type(id).dtype);
}

std::byte* Executable::InArena(ValueId id) const {
  return arena_.get() + arena_offsets_[program_.Root(id)] + ViewOffset(id);
}

void Executable::BindKernels() {
  for (const Step& step : steps_) {
    KernelBuffers buffers{.scratch = arena_.get() + step.scratch_offset};
    for (size_t i = 0; i < step.node->inputs.size(); ++i) {
      const ValueId id = step.node->inputs[i];
      if (step.weight_offsets.contains(i)) {
        buffers.inputs.push_back(weight_buffer_.get() + step.weight_offsets.at(i) + ViewOffset(id));
      } else {
        buffers.inputs.push_back(id == kNoValue ? nullptr : InArena(id));
      }
    }
    for (const ValueId id : step.node->outputs) buffers.outputs.push_back(InArena(id));
    step.kernel->Bind(std::move(buffers));
  }
}

void Executable::Run() {
  for (size_t step = 0; step < steps_.size(); ++step) RunStep(step);
}

void Executable::RunStep(size_t step) {
  WithContext([&] { return Describe(node(step)); }, [&] { steps_[step].kernel->Run(); });
}

std::string_view Executable::OutputBytes(size_t index) const {
  const ValueId id = program_.outputs[index].value;
  return {reinterpret_cast<const char*>(InArena(id)),
          static_cast<size_t>(program_.type(id).bytes())};
}

}  // namespace costd
