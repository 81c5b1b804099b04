#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace costd::parallel {

enum class Recompute : uint8_t { kNone, kSelective, kPerOp, kFull };

std::string_view Name(Recompute recompute);
// Throws for any other name.
Recompute RecomputeNamed(std::string_view name);

// What shares one scale, where the layers' matmuls are in fp8.
enum class Fp8 : uint8_t { kNo, kTensor, kRow, kBlock };

std::string_view Name(Fp8 scaling);
Fp8 Fp8Named(std::string_view name);

// One way to train. costd.v1.ParallelPlan explains the fields.
struct Plan {
  int64_t dp = 1;
  int64_t tp = 1;
  int64_t pp = 1;
  int64_t cp = 1;
  int64_t ep = 1;
  int64_t expert_tp = 1;
  int64_t micro_batch = 1;
  int64_t interleave = 1;
  int64_t micro_batches = 1;
  int zero = 0;
  // 0 for all replicas.
  int64_t shard = 0;
  Recompute recompute = Recompute::kNone;
  Fp8 fp8 = Fp8::kNo;
  double imbalance = 1;
  bool sequence_parallel = false;
  bool exchanges_heads = false;
  bool gpipe = false;
  bool flash = false;
  bool overlap = false;
  bool tp_overlap = false;
  bool compile = false;
  bool offload = false;
  bool balance = false;

  int64_t devices() const { return stage_devices() * pp; }
  int64_t stage_devices() const { return dp * cp * tp; }
  // The devices that hold the same weights: of an expert, or else any other.
  int64_t replicas(bool of_experts = false) const {
    return of_experts ? stage_devices() / ep / expert_tp : dp * cp;
  }
  // Those of them that divide the state.
  int64_t shards(bool of_experts = false) const;
  int64_t chunks() const { return pp * interleave; }
  int64_t global_batch() const { return dp * micro_batch * micro_batches; }
};

// As --only takes it.
std::string ToString(const Plan& plan);

}  // namespace costd::parallel
