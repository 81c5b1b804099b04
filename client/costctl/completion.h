#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

namespace costd {

// The commands or flags that the last of `words` may become. With none, a shell offers files.
std::vector<std::string> Completions(const CLI::App& app, std::span<const std::string> words);

}  // namespace costd
