#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/process.h"
#include "costd/v1/bench.pb.h"

namespace costd::bench {

using Commit = v1::Bisection::Commit;

// Commits of the repository that a folder is in, each checked out and built in a folder of its own.
// The repository is only read.
class Checkouts {
 public:
  // `build` is a shell command, or empty. Builds are kept in `cache`, for later searches too.
  Checkouts(const std::filesystem::path& folder, std::string build,
            const std::filesystem::path& cache);

  // Along first parents, for "GOOD..BAD": the good one, and then the range, oldest first.
  std::vector<Commit> CommitsIn(const std::string& range) const;
  // Builds it if need be. False if that fails.
  bool Prepare(const Commit& commit);
  // At the root of its checkout.
  Finished Run(const Commit& commit, const std::string& command) const;
  // The errors of the last command that ran there.
  std::filesystem::path LogOf(const Commit& commit) const {
    return folder_ / (commit.hash() + ".log");
  }
  int builds() const { return builds_; }

 private:
  std::string Git(const std::filesystem::path& where, std::vector<std::string> words) const;
  void DropOldest() const;

  std::filesystem::path repository_;
  std::string build_;
  std::filesystem::path folder_;
  FileDescriptor lock_;
  int builds_ = 0;
};

// Of the repository that the process is in, or empty.
std::string CurrentCommit();

}  // namespace costd::bench
