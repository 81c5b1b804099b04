#pragma once

#include <google/protobuf/map.h>

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

// Flags that mean the same in several commands.
namespace costd {

inline constexpr size_t kDefaultTop = 10;
inline constexpr int kDefaultLimit = 50;

// A positional argument that must be given.
template <typename Value>
CLI::Option* AddArgument(CLI::App& command, const char* name, Value& value, const char* help) {
  return command.add_option(name, value, help)->required()->type_name("");
}

// Its entries are joined by commas, and it may be repeated.
template <typename Entries>
CLI::Option* AddListFlag(CLI::App& command, const char* flag, Entries& entries, const char* form,
                         const char* help) {
  return command.add_option(flag, entries, help)
      ->type_name(form)
      ->delimiter(',')
      ->allow_extra_args(false);
}

void AddTopFlag(CLI::App& command, size_t& top,
                const char* help = "How many rows of ops to show, or 0 for all. Default: 10");
void AddLimitFlag(CLI::App& command, int& limit);
void AddSamplesFlag(CLI::App& command, bool& samples);
void AddBudgetFlag(CLI::App& command, double& seconds,
                   const char* help = "How long to sample, unless times settle sooner. Default: 3");
void AddThreadsFlag(CLI::App& command, int& threads,
                    const char* help = "Default: the cores that the process may use");
CLI::Option* AddStepsFlag(CLI::App& command, int64_t& steps, const char* help);
void AddThresholdFlag(CLI::App& command, std::optional<double>& share);

// From a time above 0 with its unit, as in "8.31s".
double Microseconds(std::string_view flag, const std::string& given);
// From each ID=PRICE.
void ReadPrices(const std::vector<std::string>& texts,
                google::protobuf::Map<std::string, double>& prices);

// Transforms of a flag's text: "30m" to 1800, and "2GB" to 2000000000.
CLI::Validator InSeconds(CLI::AsNumberWithUnit::Options units = CLI::AsNumberWithUnit::DEFAULT);
CLI::Validator InBytes();

}  // namespace costd
