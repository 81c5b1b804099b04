#pragma once

#include <string>
#include <vector>

#include "kernels/cuda/plan/region.h"
#include "runtime/ir/program.h"
#include "runtime/ops/tf32.h"

namespace costd::cuda {

// A node, with its tensors as regions.
struct Op {
  const Program& program;
  const Node& node;

  Region In(size_t index) const;
  Region Out(size_t index = 0) const;
  const Attributes& attrs() const { return node.attrs; }
};

// One way to compute a node: the calls that make it up, in order.
class Plan {
 public:
  struct Launch {
    Call call;
    std::vector<Place> places;
  };

  void Add(Call call, const std::vector<Region>& operands);
  // For cuDNN, which is told of its operands too. It spoils the plan if cuDNN cannot take them.
  void AddDnn(DnnCall call, const std::vector<Region>& operands);
  // In the kernel's scratch space. With no strides it is row-major.
  Region Temporary(DType dtype, const Shape& shape, Strides strides = {});
  Region Table(Tensor data);
  // For what turns out not to be possible.
  void Spoil() { spoilt_ = true; }

  const std::vector<Launch>& launches() const { return launches_; }
  const std::vector<Tensor>& tables() const { return tables_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  bool spoilt() const { return spoilt_; }
  // As in "cudnn:conv+map".
  std::string Name() const;

  // Whether each element of the output needs only the same element of the inputs.
  bool works_in_place = false;
  std::optional<uint64_t> random_key;

 private:
  std::vector<Launch> launches_;
  std::vector<Tensor> tables_;
  int64_t scratch_bytes_ = 0;
  bool spoilt_ = false;
};

// The best first. A GPU runs the first that its libraries have kernels for.
using Plans = std::vector<Plan>;

// The type that values of `dtype` are computed in.
DType ComputeType(DType dtype);
// Enough blocks for that many threads.
Grid GridFor(int64_t threads, DType compute, bool wide);
// Whether all of these that are present, being dense, can be read in vectors.
bool StartVectors(const std::vector<Region>& regions, int width);

}  // namespace costd::cuda
