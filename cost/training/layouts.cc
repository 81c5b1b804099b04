#include "cost/training/layouts.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/checked_math.h"
#include "base/text.h"

namespace costd::parallel {
namespace {

constexpr int64_t kMaxInterleave = 8;
// Below these, a device's kernels are too small for a search to try: positions, and columns.
constexpr int64_t kLeastContext = 4096;
constexpr int64_t kLeastExpertWidth = 2048;
constexpr size_t kMaxMicroBatchSizes = 16;

std::vector<int64_t> Divisors(int64_t number) {
  std::set<int64_t> all;
  for (int64_t small = 1; small * small <= number; ++small) {
    if (number % small == 0) all.insert({small, number / small});
  }
  return {all.begin(), all.end()};
}

std::vector<int64_t> PinnedOr(std::optional<int64_t> pin, std::vector<int64_t> others) {
  return pin ? std::vector{*pin} : std::move(others);
}

const Divisible* Undivided(const std::vector<Divisible>& counts, int64_t tp) {
  const auto count =
      std::ranges::find_if(counts, [&](const Divisible& each) { return each.count % tp != 0; });
  return count == counts.end() ? nullptr : &*count;
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const Problem& problem)
      : problem_(problem), pins_(problem.pins), facts_(problem.facts) {
    const std::vector<int64_t> one = {1};
    const Framework& framework = *problem.framework;
    const std::vector<int64_t> all = Divisors(devices());
    std::vector<int64_t> degrees = framework.tensors && facts_.reach >= 0.5 ? all : one;
    std::erase_if(degrees,
                  [&](int64_t tp) { return tp > 2 * problem.cluster.DomainOf(devices()); });
    std::vector<int64_t> contexts = framework.contexts && pins_.base.flash ? all : one;
    std::erase_if(contexts,
                  [&](int64_t cp) { return cp > 1 && facts_.positions < cp * kLeastContext; });
    Plan plan = pins_.base;
    for (const int64_t tp : PinnedOr(pins_.tp, degrees)) {
      for (const int64_t cp : PinnedOr(pins_.cp, contexts)) {
        plan.tp = tp;
        plan.cp = cp;
        if (!TensorsDivide(tp) || !PositionsDivide(plan)) continue;
        for (const int64_t pp : PinnedOr(pins_.pp, framework.pipelines ? all : one)) {
          plan.pp = pp;
          TryDevices(plan);
        }
      }
    }
    std::ranges::stable_sort(plans_, {}, &Plan::micro_batch);
  }

  std::vector<Plan>& plans() { return plans_; }
  // What stopped the layout that came furthest.
  const std::string& obstacle() const { return obstacle_; }

 private:
  // In the order that they are checked.
  enum class Check : uint8_t {
    kNone,
    kTensors,
    kContext,
    kLayers,
    kDevices,
    kExperts,
    kBatch,
    kInterleave
  };

  int64_t devices() const { return problem_.cluster.devices(); }

  template <typename... Args>
  bool Require(bool holds, Check check, fmt::format_string<Args...> why, Args&&... args) {
    if (!holds && check > furthest_) {
      furthest_ = check;
      obstacle_ = fmt::format(why, std::forward<Args>(args)...);
    }
    return holds;
  }

  bool TensorsDivide(int64_t tp) {
    if (tp == 1) return true;
    const bool by_sequence = pins_.sequence_parallel.value_or(facts_.experts > 0);
    const Divisible* count = Undivided(by_sequence ? facts_.sequence_counts : facts_.counts, tp);
    if (count != nullptr)
      return Require(false, Check::kTensors, "tp={} does not divide the {} {} of '{}'", tp,
                     count->count, count->what, count->node);
    return Require(
        facts_.reach > 0, Check::kTensors,
        "tp={} has nothing to divide, as the sharding rules reach none of this model's products",
        tp);
  }

  void TryDevices(Plan plan) {
    plan.interleave = pins_.interleave.value_or(1);
    const bool is_pinned = pins_.pp && pins_.interleave;
    if (!Require(plan.chunks() <= (is_pinned ? facts_.parts : facts_.layers), Check::kLayers,
                 "pp={} and interleave={} need {} layers, and the model has {}", plan.pp,
                 plan.interleave, plan.chunks(), facts_.layers))
      return;
    plan.dp = pins_.dp.value_or(std::max<int64_t>(devices() / plan.tp / plan.cp / plan.pp, 1));
    const bool may_idle = pins_.dp && pins_.tp && pins_.pp;
    const bool usable = plan.devices() == devices() || (may_idle && plan.devices() < devices());
    if (!Require(usable, Check::kDevices,
                 "dp={} x tp={} x pp={}{} is {} devices, and the cluster has {}", plan.dp, plan.tp,
                 plan.pp, plan.cp > 1 ? fmt::format(" x cp={}", plan.cp) : "", plan.devices(),
                 devices()) ||
        !Require(plan.replicas() % pins_.shard.value_or(1) == 0, Check::kDevices,
                 "shard={} does not divide the {} replicas", pins_.shard.value_or(1),
                 plan.replicas()))
      return;
    plan.sequence_parallel = BySequence(plan);
    for (const Plan& each : WithExperts(plan)) TryBatches(each);
  }

  void TryBatches(Plan plan) {
    if (problem_.fixed_batch && pins_.micro_batch &&
        !Require(problem_.fixed_batch == pins_.micro_batch, Check::kBatch,
                 "the model's file fixes its batch, and so micro_batch, at {}",
                 *problem_.fixed_batch))
      return;
    const std::optional<int64_t> fixed =
        pins_.micro_batch ? pins_.micro_batch : problem_.fixed_batch;
    for (const int64_t micro_batch : fixed ? std::vector{*fixed} : MicroBatchSizes()) {
      plan.micro_batch = micro_batch;
      plan.micro_batches = problem_.global_batch / plan.dp / micro_batch;
      if (Require(plan.global_batch() == problem_.global_batch, Check::kBatch,
                  "a global batch of {} does not split into dp={} replicas with micro_batch={}",
                  problem_.global_batch, plan.dp, micro_batch))
        TryInterleaves(plan);
    }
  }

  // Each size costs a pass over the graph, and near ones tell the same.
  const std::vector<int64_t>& MicroBatchSizes() {
    if (!sizes_.empty()) return sizes_;
    sizes_ = Divisors(problem_.global_batch);
    for (int64_t step = 8; sizes_.size() > kMaxMicroBatchSizes && step > 1; step /= 2) {
      int64_t last = 0;
      std::erase_if(sizes_, [&](int64_t size) {
        const bool near = size < last + last / step && (size & (size - 1)) != 0;
        if (!near) last = size;
        return near;
      });
    }
    return sizes_;
  }

  // The embeddings and the head may each take a layer's place, and one chunk may be short.
  bool DealsEvenly(const Plan& plan) const {
    constexpr int64_t kSpareLayers = 3;
    const int64_t spare = RoundUp(facts_.layers, plan.chunks()) - facts_.layers;
    return facts_.repeats && plan.chunks() <= facts_.layers &&
           (spare == 0 || (spare <= kSpareLayers && facts_.layers % plan.pp != 0));
  }

  void TryInterleaves(Plan plan) {
    const int64_t most =
        pins_.interleave.value_or(problem_.framework->interleaves ? kMaxInterleave : 1);
    for (; plan.interleave <= most; ++plan.interleave) {
      if (plan.interleave > 1) {
        if (!pins_.interleave && !DealsEvenly(plan)) continue;
        if (!Require(plan.pp > 1 && !plan.gpipe, Check::kInterleave,
                     "interleave={} needs a 1F1B pipeline of 2 stages or more", plan.interleave) ||
            !Require(plan.micro_batches % plan.pp == 0, Check::kInterleave,
                     "interleave={} needs a multiple of pp={} micro-batches, and a replica has {}",
                     plan.interleave, plan.pp, plan.micro_batches))
          return;
      }
      plans_.push_back(plan);
    }
  }

  // Sequence parallelism moves no more than the sums that it replaces, and keeps less.
  bool BySequence(const Plan& plan) const {
    return pins_.sequence_parallel.value_or(plan.tp > 1 &&
                                            (problem_.framework->sequences || facts_.experts > 0) &&
                                            Undivided(facts_.sequence_counts, plan.tp) == nullptr &&
                                            facts_.sequence_counts.size() > facts_.counts.size());
  }

  bool PositionsDivide(const Plan& plan) {
    if (plan.cp == 1) return true;
    const int64_t pieces = plan.cp * (plan.exchanges_heads ? 1 : 2);
    return Require(facts_.context_obstacle.empty(), Check::kContext,
                   "cp={} cannot divide the positions, as {}", plan.cp, facts_.context_obstacle) &&
           Require(facts_.positions % (pieces * (BySequence(plan) ? plan.tp : 1)) == 0,
                   Check::kContext,
                   "cp={} with tp={} does not divide the {} positions into equal pieces", plan.cp,
                   plan.tp, facts_.positions) &&
           Require(!plan.exchanges_heads || facts_.key_heads % (plan.cp * plan.tp) == 0,
                   Check::kContext,
                   "context=all_to_all needs cp={} x tp={} to divide the {} key heads", plan.cp,
                   plan.tp, facts_.key_heads);
  }

  // A search leaves each expert whole, or divides it as the other layers are.
  std::vector<Plan> WithExperts(Plan plan) {
    const bool searches = problem_.framework->experts && facts_.experts > 0;
    std::vector<int64_t> parts = {1};
    if (plan.tp > 1 && facts_.experts > 0 &&
        (!searches || facts_.expert_width / plan.tp >= kLeastExpertWidth))
      parts = searches ? std::vector<int64_t>{1, plan.tp} : std::vector{plan.tp};
    std::vector<Plan> plans;
    for (const int64_t ep :
         PinnedOr(pins_.ep, searches ? Divisors(facts_.experts) : std::vector<int64_t>{1})) {
      for (const int64_t expert_tp : PinnedOr(pins_.expert_tp, parts)) {
        plan.ep = ep;
        plan.expert_tp = expert_tp;
        if (ExpertsDivide(plan)) plans.push_back(plan);
      }
    }
    return plans;
  }

  bool ExpertsDivide(const Plan& plan) {
    if (facts_.experts == 0)
      return Require(plan.ep * plan.expert_tp == 1, Check::kExperts,
                     "ep={} and expert_tp={} have nothing to divide, as the model has no experts",
                     plan.ep, plan.expert_tp);
    return Require(plan.tp == 1 || plan.sequence_parallel, Check::kExperts,
                   "experts with tp={} need sequence_parallel=1", plan.tp) &&
           Require(facts_.experts % plan.ep == 0, Check::kExperts,
                   "ep={} does not divide the {} experts", plan.ep, facts_.experts) &&
           Require(facts_.expert_width % plan.expert_tp == 0, Check::kExperts,
                   "expert_tp={} does not divide an expert's {} columns", plan.expert_tp,
                   facts_.expert_width) &&
           Require(plan.stage_devices() % (plan.ep * plan.expert_tp) == 0, Check::kExperts,
                   "ep={} x expert_tp={} does not divide the {} devices of a stage", plan.ep,
                   plan.expert_tp, plan.stage_devices());
  }

  const Problem& problem_;
  const Pins& pins_;
  const ModelFacts& facts_;
  std::vector<int64_t> sizes_;
  std::vector<Plan> plans_;
  Check furthest_ = Check::kNone;
  std::string obstacle_;
};

// The same pins but for their values, or empty.
std::string NearestPins(Problem problem) {
  const Pins wanted = std::exchange(problem.pins, {.base = problem.pins.base});
  Framework lenient = *problem.framework;
  lenient.tensors |= wanted.tp.has_value();
  lenient.pipelines |= wanted.pp.has_value();
  lenient.interleaves |= wanted.interleave.has_value();
  problem.framework = &lenient;
  // One that is pinned may leave devices idle, and then so may its neighbour.
  if (wanted.dp && wanted.tp && wanted.pp && wanted.cp.value_or(1) == 1 &&
      *wanted.dp * *wanted.tp * *wanted.pp <= problem.cluster.devices() / 2) {
    problem.cluster.nodes = 1;
    problem.cluster.devices_per_node =
        std::bit_ceil(static_cast<uint32_t>(*wanted.dp * *wanted.tp * *wanted.pp));
  }
  std::string nearest;
  double least = INFINITY;
  for (const Plan& plan : LayoutsOf(problem)) {
    std::vector<std::string> keys;
    double distance = 0;
    const auto compare = [&](const char* key, std::optional<int64_t> pin, int64_t value) {
      if (!pin) return;
      keys.push_back(fmt::format("{}={}", key, value));
      if (*pin != value)
        distance +=
            1 + std::abs(std::log(static_cast<double>(value + 1) / static_cast<double>(*pin + 1)));
    };
    compare("dp", wanted.dp, plan.dp);
    compare("tp", wanted.tp, plan.tp);
    compare("pp", wanted.pp, plan.pp);
    // Pins of the three above stand for cp=1 too.
    if (wanted.cp != 1 || plan.cp != 1) compare("cp", wanted.cp, plan.cp);
    compare("ep", wanted.ep, plan.ep);
    compare("expert_tp", wanted.expert_tp, plan.expert_tp);
    compare("shard", wanted.shard, plan.replicas());
    compare("micro_batch", wanted.micro_batch, plan.micro_batch);
    compare("interleave", wanted.interleave, plan.interleave);
    compare("sequence_parallel", wanted.sequence_parallel, plan.sequence_parallel ? 1 : 0);
    if (distance == 0 || distance >= least) continue;
    least = distance;
    nearest = Join(keys, ",");
  }
  return nearest;
}

// The nearest below and above that work with the same pins.
std::vector<std::string> NearestBatches(Problem problem) {
  const int64_t wanted = problem.global_batch;
  const int64_t micro_batch = problem.pins.micro_batch.value_or(problem.fixed_batch.value_or(1));
  const int64_t devices = problem.cluster.devices();
  // This one splits in every layout.
  problem.global_batch =
      micro_batch *
      (problem.pins.dp && problem.pins.pp ? *problem.pins.dp * *problem.pins.pp : devices);
  problem.pins.micro_batch = micro_batch;
  int64_t below = 0;
  int64_t above = INT64_MAX;
  for (const Plan& plan : LayoutsOf(problem)) {
    if (plan.interleave != problem.pins.interleave.value_or(1)) continue;
    const int64_t step = plan.dp * micro_batch * (plan.interleave > 1 ? plan.pp : 1);
    below = std::max(below, wanted / step * step);
    above = std::min(above, RoundUp(wanted, step));
  }
  std::vector<std::string> batches;
  if (below > 0) batches.push_back(std::to_string(below));
  if (above < INT64_MAX) batches.push_back(std::to_string(above));
  return batches;
}

}  // namespace

std::vector<Plan> LayoutsOf(const Problem& problem) {
  return std::move(LayoutFinder(problem).plans());
}

void FailForNoLayout(const Problem& problem) {
  std::vector<std::string> fixes;
  if (const std::string pins = NearestPins(problem); !pins.empty())
    fixes.push_back("--only " + pins);
  if (const std::vector<std::string> batches = NearestBatches(problem); !batches.empty())
    fixes.push_back("--global-batch " + Join(batches, " or "));
  BadInput("{}; {}", LayoutFinder(problem).obstacle(),
           fixes.empty()
               ? fmt::format("leave --only out, and make the global batch a multiple of {}",
                             problem.cluster.devices() * problem.fixed_batch.value_or(1))
               : "the nearest that works is " + Join(fixes, ", or "));
}

}  // namespace costd::parallel
