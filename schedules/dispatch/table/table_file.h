// The schedule table on disk: JSON, sorted, one entry a line, so that it diffs and merges in git.
#pragma once

#include "core/system/file.h"
#include "schedules/dispatch/table/table.h"
#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

constexpr int table_format_version = 1;

// Rejects a damaged table, and one in a newer format. An entry whose workload this build can't parse is kept,
// and never matches.
Table read_table(const Path& path, const OpTable& ops);

// The same, but a file that is missing or has no bytes yet is an empty table.
Table read_table_if_any(const Path& path, const OpTable& ops);

// The rest of the entry's line stays as it was read.
void set_narrowed(TableEntry& entry, const std::optional<Ranking>& narrowed);

std::string entry_line(const TableEntry& entry);
std::string table_text(const Table& table);

// Locks the file, reads it again, applies `change` and replaces it, so that no other writer's entries are
// lost.
void update_table(const Path& path, const OpTable& ops, FunctionRef<void(Table&)> change);

}  // namespace temper::inline schedules
