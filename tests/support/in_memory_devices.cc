#include "tests/support/in_memory_devices.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "runtime/ops/registry.h"

namespace costd {

std::vector<int64_t> PlacesOfPart(const Shape& whole, const Shape& part, Cut cut,
                                  Shard::Place place, bool zigzag) {
  const int64_t dim = cut.dim;
  const int64_t inner = Product(part, dim + 1, std::ssize(part));
  const int64_t run = part[dim] / (zigzag ? 2 : cut.runs);
  std::vector<int64_t> places;
  for (int64_t at = 0; at < Product(part); ++at) {
    const int64_t own = at / inner % part[dim];
    const int64_t turn = zigzag && own >= run ? place.devices - 1 - place.device : place.device;
    const int64_t along = (own / run * place.devices + turn) * run + own % run;
    places.push_back(along < whole[dim]
                         ? (at / inner / part[dim] * whole[dim] + along) * inner + at % inner
                         : -1);
  }
  return places;
}

class InMemoryDevices::CollectiveKernel final : public Kernel {
 public:
  CollectiveKernel(InMemoryDevices& all, int64_t device, const Program& program, const Node& node)
      : all_(all),
        device_(device),
        node_(node),
        group_(all.group(AxisOf(node))),
        own_(group_.PlaceOf(device).device),
        element_bytes_(SizeOf(program.type(node.output()).dtype)),
        input_(program.type(node.inputs[0]).shape),
        output_(program.type(node.output()).shape) {}

  std::string impl() const override { return "in memory"; }

  void Run() override {
    if (device_ == 0) ++all_.runs_[{node_.op, AxisOf(node_)}];
    all_.offered_[device_] = buffers().inputs[0];
    all_.barrier_.arrive_and_wait();
    for (int64_t other = 0; other < group_.size; ++other)
      Take(other, all_.offered_[device_ + (other - own_) * group_.stride]);
    all_.barrier_.arrive_and_wait();
  }

 private:
  Ints Places(const Shape& whole, const Shape& part, int64_t device,
              const char* axis = "axis") const {
    return PlacesOfPart(whole, part, {node_.attrs.Int(axis), node_.attrs.Int("runs", 1)},
                        {device, group_.size}, node_.attrs.Has("zigzag"));
  }

  void Copy(const std::byte* theirs, const Ints& from, const Ints& to) const {
    for (size_t at = 0; at < to.size(); ++at)
      std::memcpy(buffers().outputs[0] + to[at] * element_bytes_,
                  theirs + from[at] * element_bytes_, element_bytes_);
  }

  void Take(int64_t other, const std::byte* theirs) const {
    if (node_.op == "AllGather") {
      Copy(theirs, Iota(Product(input_)), Places(output_, input_, other));
    } else if (node_.op == "AllToAll") {
      const Shape sent = ShapeOfPart(input_, Cut{node_.attrs.Int("axis")}, group_.size);
      Copy(theirs, Places(input_, sent, own_), Places(output_, sent, other, "joined_axis"));
    } else {
      Fold(other == 0, reinterpret_cast<const float*>(theirs));
    }
  }

  void Fold(bool is_first, const float* theirs) const {
    const std::span result(reinterpret_cast<float*>(buffers().outputs[0]), Product(output_));
    const Ints places =
        node_.op == "ReduceScatter" ? Places(input_, output_, own_) : Iota(std::ssize(result));
    for (size_t at = 0; at < result.size(); ++at) {
      const float term = theirs[places[at]];
      result[at] = is_first                 ? term
                   : node_.attrs.Has("max") ? std::max(result[at], term)
                                            : result[at] + term;
    }
  }

  InMemoryDevices& all_;
  int64_t device_;
  Node node_;
  Group group_;
  // The device's place in it.
  int64_t own_;
  int64_t element_bytes_;
  Shape input_;
  Shape output_;
};

void InMemoryDevices::Run(const std::function<void(int64_t, const KernelPicker&)>& work) {
  std::vector<std::jthread> threads;
  for (int64_t device = 0; device < std::ssize(offered_); ++device) {
    threads.emplace_back([this, device, &work] {
      // The devices' programs are alike, so all fail together and none is left waiting.
      EXPECT_NO_THROW(
          work(device, [&](const Program& program, const Node& node) -> std::unique_ptr<Kernel> {
            if (!GetOp(node.op).collective) return nullptr;
            return std::make_unique<CollectiveKernel>(*this, device, program, node);
          }));
    });
  }
}

}  // namespace costd
