#include "tests/support/in_memory_devices.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "runtime/ops/registry.h"

namespace costd {

std::vector<int64_t> PlacesOfPart(const Shape& whole, const Shape& part, int64_t dim, int64_t runs,
                                  int64_t device, int64_t devices) {
  const int64_t inner = Product(part, dim + 1, std::ssize(part));
  const int64_t run = part[dim] / runs;
  std::vector<int64_t> places;
  for (int64_t at = 0; at < Product(part); ++at) {
    const int64_t own = at / inner % part[dim];
    const int64_t along = (own / run * devices + device) * run + own % run;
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
        input_(program.type(node.inputs[0]).shape),
        output_(program.type(node.output()).shape) {}

  std::string impl() const override { return "in memory"; }

  void Run() override {
    if (device_ == 0) ++all_.runs_[node_.op];
    all_.offered_[device_] = reinterpret_cast<const float*>(buffers().inputs[0]);
    all_.barrier_.arrive_and_wait();
    const std::span result(reinterpret_cast<float*>(buffers().outputs[0]), Product(output_));
    for (int64_t other = 0; other < std::ssize(all_.offered_); ++other) Take(other, result);
    all_.barrier_.arrive_and_wait();
  }

 private:
  std::vector<int64_t> Places(const Shape& whole, const Shape& part, int64_t device) const {
    return PlacesOfPart(whole, part, node_.attrs.Int("axis"), node_.attrs.Int("runs"), device,
                        std::ssize(all_.offered_));
  }

  void Take(int64_t other, std::span<float> result) const {
    const float* theirs = all_.offered_[other];
    if (node_.op == "AllGather") {
      for (const int64_t place : Places(output_, input_, other)) result[place] = *theirs++;
      return;
    }
    const std::vector<int64_t> places =
        node_.op == "ReduceScatter" ? Places(input_, output_, device_) : Iota(std::ssize(result));
    for (size_t at = 0; at < result.size(); ++at) {
      const float term = theirs[places[at]];
      result[at] = other == 0               ? term
                   : node_.attrs.Has("max") ? std::max(result[at], term)
                                            : result[at] + term;
    }
  }

  InMemoryDevices& all_;
  int64_t device_;
  Node node_;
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
