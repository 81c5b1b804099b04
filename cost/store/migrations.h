#pragma once

#include <span>

#include "cost/store/sqlite.h"

namespace costd {

// Script N takes a store from version N to N + 1. A released script is never edited: add one.
std::span<const char* const> StoreMigrations();

// Brings an empty file or an older store up to date, in one transaction. Anything else, be it
// another program's database or a newer store, is refused untouched.
// Returns whether the store was empty.
bool Migrate(sqlite::Database& database,
             std::span<const char* const> migrations = StoreMigrations());

}  // namespace costd
