#include "cost/kernel/device_spec.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "cost/kernel/numeric_format.h"
#include "cost/kernel/scheduler_names.h"
#include "data/devices.json.h"

namespace costd {
namespace {

constexpr double kGib = 1 << 30;
constexpr double kMib = 1 << 20;
constexpr auto kOptionalNumbers = std::to_array<std::pair<const char*, double DeviceSpec::*>>(
    {{"watts", &DeviceSpec::watts},
     {"clock_mhz", &DeviceSpec::clock_mhz},
     {"link_gb_per_s", &DeviceSpec::link_gb_per_s},
     {"link_domain", &DeviceSpec::link_domain},
     {"network_gb_per_s", &DeviceSpec::network_gb_per_s}});

const Json& Required(const Json& object, std::string_view key) {
  const Json* member = FindMember(object, key);
  if (member == nullptr) BadInput("'{}' is missing", key);
  return *member;
}

double Positive(const Json& value, std::string_view key) {
  if (!value.is_number() || value.get<double>() < 1e-3 || value.get<double>() > 1e7)
    BadInput("'{}' must be a number from 0.001 to 10,000,000", key);
  return value.get<double>();
}

void ReadFigures(const Json& json, bool has_defaults, DeviceSpec& spec) {
  const auto number = [&](std::string_view key, double unit, double fallback) {
    if (has_defaults && FindMember(json, key) == nullptr) return fallback;
    return unit * Positive(Required(json, key), key);
  };
  if (!has_defaults || FindMember(json, "tflops") != nullptr) {
    for (const auto& [name, peak] : Required(json, "tflops").items()) {
      if (CanonicalDType(name).empty()) BadInput("'tflops' names '{}', which is not a dtype", name);
      spec.tflops[CanonicalDType(name)] = Positive(peak, name);
    }
  }
  if (!spec.Computes("f32")) BadInput("'tflops' needs an entry for f32");
  spec.gb_per_s[1] = number("memory_gb_per_s", 1, spec.gb_per_s[1]);
  spec.units = std::ceil(number("units", 1, spec.units));
  spec.cache_bytes = number("l2_mib", kMib, spec.cache_bytes);
  spec.memory_bytes = number("memory_gib", kGib, spec.memory_bytes);
  for (const auto& [key, member] : kOptionalNumbers) {
    if (FindMember(json, key) != nullptr) spec.*member = number(key, 1, 0);
  }
}

DeviceSpec ReadSpec(const Json& json, const std::vector<DeviceSpec>& defaults) {
  const auto text = [&](std::string_view key, const std::string& fallback) {
    const Json* member = FindMember(json, key);
    return member == nullptr ? fallback : member->get<std::string>();
  };
  const std::string id = Lowercase(text("id", ""));
  if (id.empty() || id == "cpu" || id == "gpu" ||
      id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
    BadInput(
        "a device spec needs an id of letters, digits, '-', '_' and '.', other than cpu and gpu");
  }
  const auto base = std::ranges::find(defaults, id, &DeviceSpec::id);
  DeviceSpec spec =
      base != defaults.end() ? *base : DeviceSpec{.id = id, .name = id, .vendor = "nvidia"};
  const auto add_alias = [&](const std::string& alias) {
    if (alias != spec.name && alias != id && std::ranges::count(spec.aliases, alias) == 0)
      spec.aliases.push_back(alias);
  };
  const auto read = [&] {
    // Profiles still call it by the name that it had.
    add_alias(std::exchange(spec.name, text("name", spec.name)));
    if (const Json* aliases = FindMember(json, "aliases"))
      std::ranges::for_each(aliases->get<std::vector<std::string>>(), add_alias);
    spec.vendor = Lowercase(text("vendor", spec.vendor));
    spec.architecture = Lowercase(text("architecture", spec.architecture));
    spec.slurm_type = text("slurm_type", spec.slurm_type);
    if (const Json* labels = FindMember(json, "node_selector"))
      spec.node_selector = labels->get<std::map<std::string, std::string>>();
    if (!spec.slurm_type.empty()) RequireSlurmType(spec.slurm_type);
    for (const auto& [key, value] : spec.node_selector) RequireNodeLabel(key, value);
    ReadFigures(json, base != defaults.end(), spec);
  };
  WithContext([&] { return fmt::format("the device spec '{}'", id); }, read);
  return spec;
}

std::vector<DeviceSpec> ReadSpecsOver(std::string_view json,
                                      const std::vector<DeviceSpec>& defaults) {
  const Json parsed = ParseJson(json);
  std::vector<DeviceSpec> specs;
  ReadingJson("a device spec", [&] {
    for (const Json& entry : parsed.is_array() ? parsed : Json::array({parsed}))
      specs.push_back(ReadSpec(entry, defaults));
  });
  return specs;
}

// Kubernetes and Slurm join a name's words with marks of their own, and people leave out the brand.
std::string BareName(std::string_view name) {
  std::string bare = Lowercase(name);
  std::erase_if(bare, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  for (const std::string_view brand : {"nvidia", "tesla", "geforce", "amd", "instinct"}) {
    if (bare.starts_with(brand)) bare.erase(0, brand.size());
  }
  return bare;
}

}  // namespace

double DeviceSpec::FlopsPerUs(const std::string& dtype) const {
  auto peak = tflops.find(dtype);
  if (peak != tflops.end()) return peak->second * 1e6;
  const NumericFormat format = FormatNamed(dtype);
  peak = tflops.find(std::string(format.peak));
  return peak != tflops.end() ? peak->second * 1e6 : FlopsPerUs(std::string(format.fallback_peak));
}

double DeviceSpec::BytesPerUs(double working_set_bytes) const {
  const auto above = gb_per_s.lower_bound(working_set_bytes);
  if (above == gb_per_s.begin()) return above->second * 1e3;
  const auto& [size, rate] = *std::prev(above);
  if (above == gb_per_s.end()) return rate * 1e3;
  return 1e3 * std::lerp(rate, above->second,
                         std::log(working_set_bytes / size) / std::log(above->first / size));
}

std::vector<DeviceSpec> ReadSpecs(std::string_view json) {
  return ReadSpecsOver(json, BuiltinSpecs());
}

std::string SpecJson(const DeviceSpec& spec) {
  Json json = {{"id", spec.id},
               {"name", spec.name},
               {"aliases", spec.aliases},
               {"vendor", spec.vendor},
               {"architecture", spec.architecture},
               {"tflops", spec.tflops},
               {"memory_gb_per_s", spec.gb_per_s.rbegin()->second},
               {"units", spec.units},
               {"l2_mib", spec.cache_bytes / kMib},
               {"memory_gib", spec.memory_bytes / kGib}};
  for (const auto& [key, member] : kOptionalNumbers) {
    if (spec.*member > 0) json[key] = spec.*member;
  }
  if (!spec.slurm_type.empty()) json["slurm_type"] = spec.slurm_type;
  if (!spec.node_selector.empty()) json["node_selector"] = spec.node_selector;
  return json.dump();
}

const std::vector<DeviceSpec>& BuiltinSpecs() {
  static const std::vector<DeviceSpec> specs = ReadSpecsOver(embedded::kDevices, {});
  return specs;
}

const DeviceSpec* FindSpec(const std::vector<DeviceSpec>& specs, std::string_view name) {
  if (const auto spec = std::ranges::find(specs, Lowercase(name), &DeviceSpec::id);
      spec != specs.end())
    return &*spec;
  for (const auto spelling : {Lowercase, BareName}) {
    const std::string wanted = spelling(name);
    const auto matches = [&](const std::string& each) { return spelling(each) == wanted; };
    const auto spec = std::ranges::find_if(specs, [&](const DeviceSpec& each) {
      return matches(each.name) || std::ranges::any_of(each.aliases, matches);
    });
    if (!wanted.empty() && spec != specs.end()) return &*spec;
  }
  return nullptr;
}

DeviceSpec NominalCpuSpec(const std::string& fingerprint, int threads) {
  const auto has = [&](const char* word) { return fingerprint.find(word) != std::string::npos; };
  const double cores = std::max(threads, 1);
  // At 3 GHz, with two multiply-adds of a vector in each cycle; many CPUs split one of 512 bits.
  const double peak = cores * (has("avx512") || has("avx10") ? 0.14 : has("avx2") ? 0.096 : 0.024);
  DeviceSpec spec{.id = fingerprint,
                  .name = fingerprint,
                  .is_cpu = true,
                  .tflops = {{"f32", peak}, {"f64", peak / 2}, {"i8", 2 * peak}},
                  .gb_per_s = {{cores * kMib / 4, 80 * cores},
                               {8 * kMib, 45 * cores},
                               {128 * kMib, 20 * std::sqrt(cores)}},
                  .units = cores,
                  .cache_bytes = 32 * kMib};
  if (has("bf16") || has("amx") || has("fp16") || has("avx10")) spec.tflops["bf16"] = 2 * peak;
  return spec;
}

DeviceSpec PlaceholderSpec(const std::string& id) {
  return {.id = id,
          .name = id,
          .tflops = {{"f32", 20}, {"tf32", 100}, {"f16", 200}, {"bf16", 200}, {"i8", 400}},
          .gb_per_s = {{1, 1000}},
          .units = 100,
          .cache_bytes = 32 * kMib};
}

double Likeness(const DeviceSpec& a, const DeviceSpec& b, const std::string& dtype) {
  constexpr double kOtherArchitecture = 0.4;
  constexpr double kOtherVendor = 0.1;
  const auto ratio = [](double x, double y) {
    // An unknown figure is taken to differ by a factor of 2.
    return x > 0 && y > 0 ? std::min(x / y, y / x) : 0.5;
  };
  const auto ridge = [&](const DeviceSpec& spec) {
    return spec.FlopsPerUs(dtype) / spec.BytesPerUs(1);
  };
  return ratio(ridge(a), ridge(b)) * ratio(a.BytesPerUs(1), b.BytesPerUs(1)) *
         ratio(a.watts, b.watts) * (a.architecture == b.architecture ? 1 : kOtherArchitecture) *
         (a.vendor == b.vendor ? 1 : kOtherVendor);
}

}  // namespace costd
