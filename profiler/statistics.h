#pragma once

#include <span>

namespace costd {

// A time, and a 90% interval for what a fresh measurement would give.
struct TimeEstimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// Of one or more samples.
double Median(std::span<const float> samples);

// How far, as a log ratio, the median of a further stretch of samples may lie from theirs, 9 times
// in 10. Samples in a row are correlated and machines drift, so this comes from the spread between
// consecutive blocks and not between samples. One sample has an unknown spread: infinity.
double SampledHalfWidth(std::span<const float> samples);

// From two or more positive samples, in the order taken.
TimeEstimate Summarize(std::span<const float> samples);

}  // namespace costd
