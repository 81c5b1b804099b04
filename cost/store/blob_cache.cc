#include "cost/store/blob_cache.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

namespace costd {

namespace fs = std::filesystem;

std::string BlobCache::Add(const ChunkSource& next) const {
  AtomicFile file(folder_ / "upload");
  ContentHasher hasher;
  int64_t bytes = 0;
  while (const std::optional<std::string_view> chunk = next()) {
    bytes += std::ssize(*chunk);
    if (bytes > capacity_bytes_) {
      Fail(ErrorKind::kTooLarge, "the upload is larger than the {} cache; raise --cache-size",
           FormatBytes(capacity_bytes_));
    }
    hasher.Add(*chunk);
    file.Write(*chunk);
  }
  std::string id = hasher.Digest();
  file.CommitAs(folder_ / id);
  Trim(folder_ / id);
  return id;
}

std::optional<fs::path> BlobCache::Find(const std::string& id) const {
  // An id is never a path.
  if (!IsContentHash(id)) return std::nullopt;
  std::error_code error;
  fs::last_write_time(folder_ / id, fs::file_time_type::clock::now(), error);
  if (!fs::is_regular_file(folder_ / id, error)) return std::nullopt;
  return folder_ / id;
}

void BlobCache::Trim(const fs::path& keep) const {
  struct Entry {
    fs::file_time_type used;
    fs::path path;
    int64_t bytes;
  };
  const auto abandoned_before = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::vector<Entry> entries;
  int64_t total = 0;
  // Files may vanish meanwhile, as other processes trim too.
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, error)) {
    const Entry entry{file.last_write_time(error), file,
                      static_cast<int64_t>(file.file_size(error))};
    if (error) continue;
    if (IsContentHash(entry.path.filename().string())) {
      total += entry.bytes;
      if (entry.path != keep) entries.push_back(entry);
    } else if (entry.path.extension() == ".partial" && entry.used < abandoned_before) {
      fs::remove(entry.path, error);
    }
  }
  if (total <= capacity_bytes_) return;
  const std::set<std::string> pinned = pins_ ? pins_() : std::set<std::string>();
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= capacity_bytes_) break;
    if (pinned.contains(entry.path.filename())) continue;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
}

}  // namespace costd
