#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace costd {

struct Finished {
  // As a shell gives it: 127 if there is no such program, and 128 more than a signal's number.
  int status = 0;
  std::string output;
  double seconds = 0;
};

// Runs a program from PATH, with no input, and waits for it. Its errors go to that file, or else to
// this process's.
Finished RunProcess(const std::vector<std::string>& words,
                    const std::filesystem::path& errors = {});

// As one word for sh.
std::string ShellQuoted(std::string_view text);

}  // namespace costd
