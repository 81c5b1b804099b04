#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "cost/parallel/plan.h"
#include "cost/parallel/segment_work.h"
#include "runtime/parallel/context.h"
#include "runtime/parallel/layers.h"

namespace costd::parallel {

// Weights on one device, before any are divided among replicas.
struct Weights {
  struct Kind {
    double trained = 0;
    double frozen_bytes = 0;
    // The part of those that is autocast's copies.
    double cast_bytes = 0;
  };

  Kind dense;
  Kind experts;

  const Kind& of(bool of_experts) const { return of_experts ? experts : dense; }
  double trained() const { return dense.trained + experts.trained; }
  void Add(const Weights& more, double times = 1);
};

// A model as one device of a mesh has it, for one size of micro-batch.
struct ShardedModel {
  struct Part {
    const SegmentWork* work = nullptr;
    Weights weights;
    // What it passes to the next.
    double handed_bytes = 0;
    // Equal for parts that are alike in all of these.
    size_t kind = 0;
  };
  // Weights of one part that an earlier part has too.
  struct Tie {
    size_t part;
    size_t earlier;
    Weights weights;
  };

  // The layers, and what comes before and after them.
  std::vector<Part> parts;
  std::vector<Tie> ties;
  size_t first_layer = 0;
  size_t layers = 0;
  bool repeats = false;
  bool has_attention = false;
  bool has_experts = false;

  double element_bytes = 0;
  double us_per_byte = 0;
  // What the optimizer keeps for each parameter. Absent if there is no update.
  std::optional<double> state_bytes;
  // What its kernels' times rest on, by their share, and how sure their sum is.
  std::map<Basis, double> bases;
  double kernel_sigma = 0;

  bool IsLayer(size_t part) const { return part >= first_layer && part < first_layer + layers; }
};

// What decides which plans a model allows.
struct ModelFacts {
  int64_t layers = 0;
  // With what comes before and after them, which may each be a chunk.
  int64_t parts = 0;
  bool repeats = false;
  // Without and with sequence parallelism.
  std::vector<Divisible> counts;
  std::vector<Divisible> sequence_counts;
  // The share of the multiply-adds that tensor parallelism divides.
  double reach = 0;
  double flops_per_sample = 0;
  // What divides the experts of every layer, and their widths. 0 if it has none.
  int64_t experts = 0;
  int64_t expert_width = 0;
  // Of a sample, and what divides the key heads of all its attention.
  int64_t positions = 0;
  int64_t key_heads = 0;
  // Why the positions cannot be divided, or empty.
  std::string context_obstacle;
};

// Derives devices' programs from a model's graph, and estimates them. Not thread-safe.
class Sharder {
 public:
  // `step` is a training step. The machine and the kernel times must outlive this.
  Sharder(const Program& step, std::vector<BoundInput> inputs, LayerCode code,
          const Machine& machine, KernelTimes& times);

  // Absent if the model takes any.
  std::optional<int64_t> fixed_batch() const { return fixed_batch_; }
  // 0 unless it reads tokens.
  int64_t tokens_per_sample() const;

  // These are quickest when calls for one size of micro-batch follow each other. What they give
  // lasts as long as this does.
  ModelFacts FactsAt(int64_t micro_batch);
  const ShardedModel& ModelFor(const Plan& plan);

 private:
  // A forward graph, and how it divides.
  class Typed {
   public:
    explicit Typed(std::unique_ptr<ForwardGraph> graph);

    const ForwardGraph& graph() const { return *graph_; }
    const Layers& layers() const { return layers_; }
    const ExpertPlacement& experts() const { return experts_; }
    const ValueIds& parameters(size_t segment) const { return parameters_[segment]; }
    const Placement& placement(int64_t tp, bool by_sequence);
    const ContextPlacement& by_positions();

   private:
    std::unique_ptr<ForwardGraph> graph_;
    Layers layers_;
    ExpertPlacement experts_;
    std::vector<ValueIds> parameters_;
    std::map<int, Placement> placements_;
    std::optional<ContextPlacement> by_positions_;
  };

  // What decides a segment's work.
  using Key = std::tuple<std::array<int64_t, 5>, double, std::array<bool, 5>>;

  static Key KeyOf(const Plan& plan, bool with_experts);
  std::unique_ptr<ForwardGraph> WholeGraph(const Plan& plan) const;
  Typed& TypedFor(const Plan& plan);
  const SegmentWork& WorkFor(const Plan& plan, Typed& typed, const Segment& segment);
  Weights WeightsOf(const Plan& plan, Typed& typed, ValueId id) const;
  ShardedModel Shard(const Plan& plan);

  Program forward_;
  std::vector<BoundInput> inputs_;
  LayerCode code_;
  const Machine& machine_;
  KernelTimes& times_;
  std::optional<double> state_bytes_;
  // Each input and dim that counts samples.
  std::vector<std::pair<size_t, size_t>> batch_dims_;
  std::optional<int64_t> fixed_batch_;
  // Of the last size of micro-batch: by cp, and the tp whose heads are exchanged or else 0.
  int64_t typed_batch_ = 0;
  std::map<std::pair<int64_t, int64_t>, Typed> typed_;
  std::map<std::pair<uint64_t, Key>, SegmentWork> works_;
  std::map<Key, ShardedModel> models_;
};

}  // namespace costd::parallel
