#include "cost/store/connections.h"

#include "base/file.h"
#include "cost/store/migrations.h"

namespace costd {
namespace {

constexpr size_t kMostIdleReaders = 8;

std::filesystem::path WithFolder(std::filesystem::path file) {
  CreateFolders(file.parent_path());
  return file;
}

}  // namespace

Connections::Connections(const std::filesystem::path& path)
    : writer_(WithFolder(path)), is_new_(Migrate(writer_)) {
  writer_.UseWriteAheadLog();
  // The limit gives back the room that the log took for a large import.
  writer_.Script(
      "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16000000");
  idle_.reserve(kMostIdleReaders);
}

void Connections::Write(const std::function<void(sqlite::Database&)>& body) {
  const std::scoped_lock lock(writer_mutex_);
  writer_.WriteTransaction([&] { body(writer_); });
}

Connections::Reader::Reader(Connections& owner) : owner_(owner) {
  if (const std::scoped_lock lock(owner.idle_mutex_); !owner.idle_.empty()) {
    database_ = std::move(owner.idle_.back());
    owner.idle_.pop_back();
  }
  if (database_ == nullptr) database_ = std::make_unique<sqlite::Database>(owner.path());
  database_->Script("BEGIN");
}

Connections::Reader::~Reader() {
  database_->RollBack();
  const std::scoped_lock lock(owner_.idle_mutex_);
  if (owner_.idle_.size() < kMostIdleReaders) owner_.idle_.push_back(std::move(database_));
}

int64_t RevisionOf(sqlite::Database& database) {
  return database.QueryInt("SELECT revision FROM state");
}

void Revise(sqlite::Database& database) {
  database.Script("UPDATE state SET revision = revision + 1");
}

}  // namespace costd
