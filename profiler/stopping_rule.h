#pragma once

#include <span>

// When to stop, kept apart from taking samples so that it can be tested on plain numbers.
namespace costd {

inline constexpr double kDefaultBudgetSeconds = 3;

// Times have stopped falling, or a third of the budget is gone.
bool IsWarm(std::span<const float> times, double elapsed_seconds, double budget_seconds);

// Times have settled to 1%, or the budget is gone. Slow programs may overrun it: fivefold to
// reach ten samples, and as far as it takes to reach three.
bool HasEnoughSamples(std::span<const float> times, double elapsed_seconds, double budget_seconds);

}  // namespace costd
