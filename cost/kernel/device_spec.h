#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace costd {

// The least that a GPU spends on a kernel that is queued behind others.
inline constexpr double kDeviceLaunchUs = 2.5;

// What a device can do at best.
struct DeviceSpec {
  std::string id;
  std::string name;
  // How drivers and profilers call it.
  std::vector<std::string> aliases;
  bool is_cpu = false;
  std::string vendor;
  std::string architecture;
  // Of dense matmuls, by dtype. There is always an "f32".
  std::map<std::string, double> tflops;
  // By the size of the working set. A GPU has one entry.
  std::map<double, double> gb_per_s;
  // SMs, CUs or threads.
  double units = 1;
  // Of the last level.
  double cache_bytes = 0;
  // 0 where unknown.
  double memory_bytes = 0;
  double clock_mhz = 0;
  double watts = 0;
  // What such a device usually has, one way, to others in its node and to other nodes.
  double link_gb_per_s = 0;
  double network_gb_per_s = 0;
  // How many share one NVLink, where that reaches beyond a node.
  double link_domain = 0;
  // What schedulers call it, where that does not follow from its name.
  std::string slurm_type;
  std::map<std::string, std::string> node_selector;

  // For a spec that tells none: PCIe 4, and 100 Gbit/s for each two devices.
  double LinkGbPerS() const { return link_gb_per_s > 0 ? link_gb_per_s : 32; }
  bool IsOnPcie() const { return LinkGbPerS() < 70; }
  double NetworkGbPerS() const { return network_gb_per_s > 0 ? network_gb_per_s : 6.25; }
  bool Computes(const std::string& dtype) const { return tflops.contains(dtype); }
  // Of a numeric format, by its name. Throws on one that is unknown.
  double FlopsPerUs(const std::string& dtype) const;
  double BytesPerUs(double working_set_bytes) const;
  bool operator==(const DeviceSpec&) const = default;
};

// From 1 for the same spec. Of the figures that were tried on held-out GPUs, these tell best
// whether two reach the same share of their peaks.
double Likeness(const DeviceSpec& a, const DeviceSpec& b, const std::string& dtype);

// One spec as JSON, or a list of them. What one leaves out, it takes from the built-in spec with
// its id.
std::vector<DeviceSpec> ReadSpecs(std::string_view json);
std::string SpecJson(const DeviceSpec& spec);

// Those of data/devices.json.
const std::vector<DeviceSpec>& BuiltinSpecs();

// By its id, name or an alias, in any letter case. Null if there is none.
const DeviceSpec* FindSpec(const std::vector<DeviceSpec>& specs, std::string_view name);

// A guess from a CPU's fingerprint, until its limits are measured.
DeviceSpec NominalCpuSpec(const std::string& fingerprint, int threads);

// For a device that has records and no spec. The records set its scale.
DeviceSpec PlaceholderSpec(const std::string& id);

}  // namespace costd
