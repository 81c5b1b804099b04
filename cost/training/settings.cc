#include "cost/training/settings.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/error.h"
#include "base/text.h"

namespace costd::parallel {

bool PlanToPrint::is_even() const {
  return std::ranges::adjacent_find(layers, std::not_equal_to()) == layers.end();
}

std::span<const SettingsFormat* const> SettingsFormats() {
  static constexpr std::array kFormats = {&kMegatronFormat, &kDeepSpeedFormat, &kPaddleFormat,
                                          &kTorchtitanFormat};
  return kFormats;
}

const SettingsFormat& SettingsFormatNamed(const std::string& name) {
  for (const SettingsFormat* format : SettingsFormats()) {
    if (format->name == Lowercase(name)) return *format;
  }
  BadInput("--format {}: use torchtitan, megatron, deepspeed or paddle", name);
}

std::string FirstObstacle(std::initializer_list<std::pair<bool, const char*>> obstacles) {
  const auto* first = std::ranges::find(obstacles, true, &std::pair<bool, const char*>::first);
  return first == obstacles.end() ? "" : first->second;
}

}  // namespace costd::parallel
