#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/import/config/spec.h"
#include "runtime/import/transformer/checkpoint.h"
#include "runtime/ir/builder.h"

namespace costd::transformer {

// Writes the ops and weights of a transformer. `name` is a module's, as in "layers.3.mlp.up".
class Graph {
 public:
  // `weights` may be null. It and the model must outlive this.
  Graph(const ModelSpec& model, bool training, const TrainedWeights* weights)
      : model_(model),
        training_(training),
        weights_(weights),
        targets_(model.tuning.lora_targets),
        unmet_targets_(model.tuning.lora_targets) {}

  const ModelSpec& model() const { return model_; }
  bool training() const { return training_; }
  ProgramBuilder& builder() { return builder_; }
  // The modules whose matrices a checkpoint may quantise.
  const std::vector<std::string>& linear_layers() const { return linear_layers_; }

  // Whether the weights that follow are left out of training.
  void set_frozen(bool frozen) { frozen_ = frozen; }
  bool has_adapters() const { return has_adapters_; }
  const std::vector<std::string>& unmet_targets() const { return unmet_targets_; }

  ValueId Op(const std::string& name, const std::string& op, ValueIds inputs,
             Attributes attrs = {});
  // Gives the last op more outputs.
  ValueIds Outputs(size_t count);
  // The values of one branch or the other, where sizes decide `condition`.
  ValueIds If(const std::string& name, ValueId condition, const std::function<ValueIds()>& then,
              const std::function<ValueIds()>& otherwise);

  ValueId Integer(int64_t value);
  ValueId Number(double value);
  ValueId Scale(const std::string& name, ValueId x, double factor);
  // A 0 keeps that dim's size.
  ValueId Reshape(const std::string& name, ValueId x, Ints shape);
  ValueId Transpose(const std::string& name, ValueId x, Ints perm);
  // Along the last dim.
  ValueIds Split(const std::string& name, ValueId x, const Ints& sizes);
  // The last `count` entries along `axis`, or as many as there are.
  ValueId Last(const std::string& name, ValueId x, int64_t axis, int64_t count);
  ValueId SizeOf(const std::string& name, ValueId x, int64_t axis);

  ValueId Weight(const std::string& name, Shape shape);
  ValueId Bias(const std::string& name, Shape shape);
  // One that is stored with the weights, and is not trained.
  ValueId Buffer(const std::string& name, Shape shape);
  // One that follows from the config.
  ValueId Table(const Floats& values);
  // Of inputs by outputs.
  ValueId Matrix(const std::string& name, int64_t inputs, int64_t outputs);
  // The same with its adapter added, for an op that multiplies by it within.
  ValueId AdaptedMatrix(const std::string& name, int64_t inputs, int64_t outputs);
  ValueId ExpertMatrices(const std::string& name, const ExpertsSpec& experts, int64_t inputs,
                         int64_t outputs);

  ValueId Dense(const std::string& name, ValueId x, int64_t inputs, int64_t outputs, bool bias);
  // Over the last dim. By default it is the model's own.
  ValueId Norm(const std::string& name, ValueId x, int64_t size, std::optional<NormSpec> spec = {});
  ValueId Activate(const std::string& name, ValueId x, const std::string& activation);
  ValueId Drop(const std::string& name, ValueId x, double ratio);

 private:
  ValueId Stored(const std::string& name, TrainedWeights::Wanted wanted);
  void Quantize(const std::string& name, ValueId id, int64_t inputs, int64_t outputs);
  // LoRA's two matrices, or none.
  ValueIds Adapter(const std::string& name, int64_t inputs, int64_t outputs);

  const ModelSpec& model_;
  bool training_;
  const TrainedWeights* weights_;
  ModuleSet targets_;
  std::vector<std::string> unmet_targets_;
  bool frozen_ = false;
  bool has_adapters_ = false;
  ProgramBuilder builder_;
  // A module that is called again has the same weights.
  std::map<std::string, ValueId> stored_;
  std::vector<std::string> linear_layers_;
};

}  // namespace costd::transformer
