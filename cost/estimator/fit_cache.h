#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "cost/estimator/coverage.h"
#include "cost/estimator/learner.h"

namespace costd {

// What a total's sigma is multiplied by, and how many runs there were when that was fitted.
struct TotalScale {
  Spread scale;
  size_t runs = 0;
};

// The slow parts of fits, kept from one state of a store to the next. All of it can be fitted
// again, so a file that cannot be read or written is passed over. Thread-safe.
class FitCache {
 public:
  // With a folder, fits outlast the process, but not the release.
  explicit FitCache(std::filesystem::path folder = {}, std::string release = "")
      : folder_(std::move(folder)), release_(std::move(release)) {}

  std::optional<Learner::Memory> FindLearner(const std::string& key);
  void Keep(const std::string& key, const Learner::Memory& memory);
  std::optional<TotalScale> FindTotalScale(const std::string& key);
  void Keep(const std::string& key, const TotalScale& total);

 private:
  std::filesystem::path PathOf(const std::string& key) const;
  std::string SealOf(std::string_view bytes) const;
  std::optional<std::string> Load(const std::string& key);
  void Save(const std::string& key, const std::string& bytes);

  std::filesystem::path folder_;
  std::string release_;
  std::mutex mutex_;
  std::map<std::string, std::string> entries_;
};

}  // namespace costd
