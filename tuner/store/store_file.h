// Opening the store, and making sure that it is one. Its tables belong to trial_store.h and bench_store.h.
#pragma once

#include <span>

#include "core/error.h"
#include "core/json.h"
#include "tuner/store/sqlite.h"

namespace temper::tuner {

constexpr int store_format_version = 1;
constexpr const char* default_store = "temper.db";

// Each rejects, without changing it, a file that is damaged, is of a newer format, or is some other database.

// Creates the file if it is missing, and the tables of `schema` if it lacks them.
Database open_store(const Path& path, std::span<const char* const> schema);

// Sees the store as it is now, whatever is written later. It may lack any table.
Database open_store_to_read(const Path& path);

// Reads a row's values, any of which may have been edited by hand.
template <class Read>
auto read_stored(const Database& store, Read read) {
  return rejecting_at(store.path().string() + ": the store is damaged", [&] {
    try {
      return read();
    } catch (const Json::exception& error) {
      reject("{}", error.what());
    }
  });
}

}  // namespace temper::tuner
