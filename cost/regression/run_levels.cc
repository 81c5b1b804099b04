#include "cost/regression/run_levels.h"

#include <cmath>

namespace costd::regression {
namespace {

// By round: how much slower than usual the cases were in it.
std::map<int, double> RoundEffects(const std::vector<v1::CaseResult>& results) {
  std::map<int, std::vector<double>> residues;
  for (const v1::CaseResult& result : results) {
    if (result.rounds_size() < 2) continue;
    const std::vector<double> logs = LogsOf(result.times_us());
    const double center = LevelOf(logs).center;
    for (int i = 0; i < result.rounds_size(); ++i)
      residues[result.rounds(i)].push_back(logs[i] - center);
  }
  std::map<int, double> effects;
  for (auto& [round, of_round] : residues) {
    if (of_round.size() >= kFewestToShare) effects[round] = LevelOf(std::move(of_round)).center;
  }
  return effects;
}

}  // namespace

RunLevels LevelsOf(const std::vector<v1::CaseResult>& results) {
  std::map<int, double> effects = RoundEffects(results);
  RunLevels levels;
  for (const v1::CaseResult& result : results) {
    if (!result.error().empty()) continue;
    std::vector<double> logs = LogsOf(result.times_us());
    for (int i = 0; i < result.rounds_size(); ++i) logs[i] -= effects[result.rounds(i)];
    Level& level = levels[result.name()] = LevelOf(std::move(logs));
    if (result.aggregated() < 2 || level.freedom > 0) continue;
    level.variance = std::pow(double{result.variation()}, 2) / result.aggregated();
    level.freedom = result.aggregated() - 1;
  }
  return levels;
}

double CommonShift(const RunLevels& earlier, const RunLevels& later) {
  std::vector<double> moves;
  for (const auto& [name, level] : later) {
    if (const auto other = earlier.find(name); other != earlier.end())
      moves.push_back(level.center - other->second.center);
  }
  return moves.size() < kFewestToShare ? 0 : MedianOf(std::move(moves));
}

}  // namespace costd::regression
