#pragma once

#include <span>
#include <string>
#include <vector>

#include "cost/training/frameworks.h"
#include "cost/training/stages.h"

namespace costd::parallel {

// A plan, with all else that its settings say.
struct PlanToPrint {
  Plan plan;
  const Framework& framework;
  // Of each chunk.
  std::vector<int64_t> layers;
  // "bf16", "f16", "tf32" or "f32".
  std::string dtype;
  std::string architecture;
  // 0 unless the model reads tokens.
  int64_t positions = 0;
  int64_t mtp_layers = 0;
  bool has_experts = false;
  bool has_latent_attention = false;
  // As TrainingOptions names it.
  std::string optimizer;
  // Only some of the weights train.
  bool is_tuned = false;

  bool is_even() const;
  bool is_half() const { return dtype == "f16" || dtype == "bf16"; }
  bool by_sequence() const { return plan.sequence_parallel && plan.tp > 1; }
  bool is_hybrid() const { return plan.zero > 0 && plan.shards() < plan.replicas(); }
};

// A plan as a framework takes it.
struct Settings {
  std::string text;
  // What else a run of it needs.
  std::vector<std::string> notices;
};

struct SettingsFormat {
  std::string_view name;
  // The framework that plans for it, unless another is named.
  std::string_view framework;
  // What of the plan it cannot say, as in "interleave=2", or empty. It does not read `layers`.
  std::string (*obstacle)(const PlanToPrint&);
  Settings (*write)(const PlanToPrint&);
};

// Each is in a file of formats/.
extern const SettingsFormat kMegatronFormat;
extern const SettingsFormat kDeepSpeedFormat;
extern const SettingsFormat kPaddleFormat;
extern const SettingsFormat kTorchtitanFormat;

std::span<const SettingsFormat* const> SettingsFormats();
// Throws for an unknown name.
const SettingsFormat& SettingsFormatNamed(const std::string& name);

// The first of them that holds, or empty.
std::string FirstObstacle(std::initializer_list<std::pair<bool, const char*>> obstacles);

}  // namespace costd::parallel
