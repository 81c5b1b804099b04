#pragma once

#include "cost/training/step_memory.h"
#include "cost/training/step_time.h"

// How far a plan's estimate may be off, and what that counts for.
namespace costd::parallel {

// Of the log of a step's time, before a framework's scale. It grows with the share of the terms
// that are known least.
double SigmaOfTerms(const Plan& plan, const Stack& stack, const StepTime::Split& time,
                    bool is_analytic);

// The same with that scale, and more for a setting that no run had.
double SigmaOfStep(const Calibration& calibration, const Stack& stack, double sigma_of_terms);

// What plans are ranked by. It is no less than the step's time.
double ExpectedUs(double time_us, double sigma_of_terms, const StepMemory& memory,
                  double memory_bytes);

}  // namespace costd::parallel
