#include "client/costctl/completion.h"

#include <algorithm>

namespace costd {
namespace {

// A command also takes the flags of those above it.
std::vector<const CLI::Option*> FlagsOf(const CLI::App* command) {
  std::vector<const CLI::Option*> flags;
  for (; command != nullptr; command = command->get_parent()) {
    for (const CLI::Option* option : command->get_options()) {
      if (option->nonpositional()) flags.push_back(option);
    }
  }
  return flags;
}

bool TakesValue(const CLI::App* command, const std::string& word) {
  return word.starts_with('-') &&
         std::ranges::any_of(FlagsOf(command), [&](const CLI::Option* flag) {
           return flag->check_name(word) && flag->get_items_expected_min() > 0;
         });
}

}  // namespace

std::vector<std::string> Completions(const CLI::App& app, std::span<const std::string> words) {
  if (words.empty()) return {};
  const CLI::App* command = &app;
  bool is_value = false;
  for (const std::string& word : words.first(words.size() - 1)) {
    const auto named =
        command->get_subcommands([&](const CLI::App* each) { return each->check_name(word); });
    if (!is_value && !named.empty()) command = named.front();
    is_value = !is_value && TakesValue(command, word);
  }
  if (is_value) return {};

  std::vector<std::string> choices;
  if (words.back().starts_with('-')) {
    for (const CLI::Option* flag : FlagsOf(command)) {
      for (const std::string& name : flag->get_lnames()) choices.push_back("--" + name);
    }
  } else {
    for (const CLI::App* each : command->get_subcommands({})) choices.push_back(each->get_name());
  }
  std::erase_if(choices, [&](const std::string& choice) {
    return choice.empty() || !choice.starts_with(words.back());
  });
  std::ranges::sort(choices);
  choices.erase(std::ranges::unique(choices).begin(), choices.end());
  return choices;
}

}  // namespace costd
