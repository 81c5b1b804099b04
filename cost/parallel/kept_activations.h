#pragma once

#include <set>
#include <vector>

#include "cost/parallel/segment_work.h"

namespace costd::parallel {

bool IsBackward(const Node& node);

// What a device's forward pass keeps for its backward pass.
class KeptActivations {
 public:
  // The program has been lowered to PyTorch's calls, and must outlive this.
  KeptActivations(const DeviceProgram& device, const ForwardGraph& graph,
                  const LayerSetting& setting);

  double Bytes(Recompute recompute) const;
  // What eager PyTorch would keep besides.
  double spared_bytes() const { return spared_bytes_; }
  // The gathers that the backward pass repeats, as only a device's own part is kept.
  const std::vector<const Node*>& regathered() const { return regathered_; }
  // Whether the backward pass runs that node of the forward pass again.
  bool Repeats(Recompute recompute, const Node& node) const;
  // By value: the parameters' casts and gradients, and what comes with the batch.
  std::vector<bool> NotActivations(bool but_gradients) const;

 private:
  struct Use {
    const Node* writer = nullptr;
    bool is_forward = false;
    bool is_saved = false;
    // In the backward pass, something other than that reads it.
    bool beyond_elementwise = false;
    bool beyond_matmuls = false;
    bool outside_attention = false;
    // It is what experts made, before the router's weights scale it.
    bool is_of_experts = false;
  };

  double BytesOf(ValueId id) const;
  void NoteUses();
  void NoteCheapResults();
  void Count(ValueId id, const Use& use);
  void CountPerOp();

  const DeviceProgram& device_;
  const Program& program_;
  LayerSetting setting_;
  std::vector<Use> uses_;
  std::vector<bool> not_activations_;
  std::vector<const Node*> regathered_;
  // The written nodes whose results per-op recomputation keeps.
  std::set<std::string, std::less<>> kept_ops_;
  // What selective recomputation makes again, where that is not attention.
  std::set<ValueId> cheap_results_;
  double saved_bytes_ = 0;
  double spared_bytes_ = 0;
  double selected_bytes_ = 0;
  double per_op_bytes_ = 0;
  double input_bytes_ = 0;
};

}  // namespace costd::parallel
