#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace costd {

// Gives the next piece of an upload, which stays valid until the next call, or nothing at its end.
using ChunkSource = std::function<std::optional<std::string_view>()>;

// Uploads in a folder, each under its content hash. Past its capacity, those that were used least
// recently go. Thread-safe, and several processes may share the folder.
class BlobCache {
 public:
  // Gives the ids of those that must stay, whatever the capacity.
  using Pins = std::function<std::set<std::string>()>;

  BlobCache(std::filesystem::path folder, int64_t capacity_bytes, Pins pins = {})
      : folder_(std::move(folder)), capacity_bytes_(capacity_bytes), pins_(std::move(pins)) {}

  // Returns the content's id.
  std::string Add(const ChunkSource& next) const;
  // Counts as a use. `id` may be any text.
  std::optional<std::filesystem::path> Find(const std::string& id) const;

 private:
  void Trim(const std::filesystem::path& keep) const;

  std::filesystem::path folder_;
  int64_t capacity_bytes_;
  Pins pins_;
};

}  // namespace costd
