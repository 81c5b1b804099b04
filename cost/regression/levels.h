#pragma once

#include <span>
#include <vector>

// Robust statistics of the logs of times.
namespace costd::regression {

// A median has this many times the variance of a mean.
inline constexpr double kMedianVariance = 1.57;

// Where some values lie, and how surely.
struct Level {
  double center = 0;
  // Of the center. 0 for a single value, whose `freedom` is 0.
  double variance = 0;
  double freedom = 0;
};

// The mean of the middle three fifths, with Yuen's variance. There must be one value or more.
Level LevelOf(std::vector<double> values);
std::vector<double> LogsOf(std::span<const float> times);

// The chance that Student's t lies further from 0, on either side.
double TwoSidedChance(double t, double freedom);
// The t that is passed with that chance.
double CriticalT(double chance, double freedom);

// For each chance, the least rate of false discoveries at which Benjamini and Hochberg's procedure
// counts it as one.
std::vector<double> DiscoveryRates(const std::vector<double>& chances);

}  // namespace costd::regression
