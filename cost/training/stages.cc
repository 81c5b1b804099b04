#include "cost/training/stages.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace costd::parallel {
namespace {

// What comes before the layers goes with the first, and what comes after them with the last,
// unless each of those is to be dealt out as a layer is.
std::vector<double> LayerTimes(const ShardedModel& model, bool start_apart, bool end_apart) {
  const size_t first = start_apart ? 0 : model.first_layer;
  const size_t last = end_apart ? model.parts.size() - 1 : model.first_layer + model.layers - 1;
  std::vector<double> times(last - first + 1);
  for (size_t at = 0; at < model.parts.size(); ++at) {
    const SegmentWork& work = *model.parts[at].work;
    for (const PassWork* pass : {&work.forward, &work.backward})
      times[std::clamp(at, first, last) - first] +=
          pass->matmul_us + pass->expert_us + pass->attention_us + pass->stream_us;
  }
  return times;
}

// Fills from the last chunk, since the first holds most activations. It leaves each a layer. Empty
// if a chunk would pass the limit.
std::vector<int64_t> DealUpTo(const std::vector<double>& times, int64_t chunks, double limit) {
  std::vector<int64_t> counts(chunks);
  int64_t left = std::ssize(times);
  for (int64_t chunk = chunks; chunk-- > 0;) {
    double sum = 0;
    for (; left > chunk && sum + times[left - 1] <= limit; ++counts[chunk]) sum += times[--left];
    if (counts[chunk] == 0) return {};
  }
  return left == 0 ? counts : std::vector<int64_t>();
}

std::vector<int64_t> Balanced(const ShardedModel& model, int64_t chunks) {
  constexpr int kHalvings = 24;
  const bool end_apart = model.first_layer + model.layers < model.parts.size();
  const bool start_apart = std::cmp_greater(chunks, model.layers + (end_apart ? 1 : 0));
  const std::vector<double> times = LayerTimes(model, start_apart, end_apart);
  double low = 0;
  double high = 2 * std::accumulate(times.begin(), times.end(), 1.0);
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = (low + high) / 2;
    (DealUpTo(times, chunks, middle).empty() ? low : high) = middle;
  }
  std::vector<int64_t> counts = DealUpTo(times, chunks, high);
  counts.front() -= start_apart ? 1 : 0;
  counts.back() -= end_apart ? 1 : 0;
  if (!model.repeats) return counts;
  // That starves the first chunks. Between the two ends, equal layers can be spread at no cost.
  int64_t left =
      std::accumulate(counts.begin() + 1, counts.end() - (chunks > 1 ? 1 : 0), int64_t{0});
  for (int64_t chunk = 1; chunk + 1 < chunks; ++chunk)
    left -= counts[chunk] = left / (chunks - 1 - chunk);
  return counts;
}

}  // namespace

Stages::Stages(const ShardedModel& model, const Plan& plan)
    : bounds_{model.first_layer}, weights_(plan.pp) {
  const auto count = static_cast<int64_t>(model.layers);
  const bool even =
      plan.chunks() == 1 || (model.repeats && !plan.balance && count % plan.chunks() == 0);
  layers_ = even ? std::vector<int64_t>(plan.chunks(), count / plan.chunks())
                 : Balanced(model, plan.chunks());
  for (const int64_t layers : layers_) bounds_.push_back(bounds_.back() + layers);
  bounds_.front() = 0;
  bounds_.back() = model.parts.size();
  for (int64_t chunk = 0; chunk < plan.chunks(); ++chunk) {
    for (size_t at = begin(chunk); at < end(chunk); ++at)
      weights_[chunk % plan.pp].Add(model.parts[at].weights);
  }
  const auto stage_of = [&](size_t part) {
    return (std::ranges::upper_bound(bounds_, part) - bounds_.begin() - 1) % plan.pp;
  };
  for (const ShardedModel::Tie& tie : model.ties) {
    if (stage_of(tie.part) == stage_of(tie.earlier)) {
      weights_[stage_of(tie.part)].Add(tie.weights, -1);
    } else {
      tied_parameters_ += tie.weights.trained();
    }
  }
}

}  // namespace costd::parallel
