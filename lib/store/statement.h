// What reading and writing share. Private to lib/store.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <cstdint>
#include <optional>
#include <string>

#include "core/device.h"

namespace gd {

template <class... Values>
SQLite::Statement& rebind(SQLite::Statement& statement, const Values&... values) {
  statement.reset();
  int index = 0;
  (statement.bind(++index, values), ...);
  return statement;
}

inline void copy_column(const SQLite::Column& column, std::string& out) { out = column.getString(); }
inline void copy_column(const SQLite::Column& column, double& out) { out = column.getDouble(); }
inline void copy_column(const SQLite::Column& column, int64_t& out) { out = column.getInt64(); }
inline void copy_column(const SQLite::Column& column, int& out) { out = column.getInt(); }
inline void copy_column(const SQLite::Column& column, bool& out) { out = column.getInt() != 0; }

// Steps to the next row and copies its columns, in order. False at the end.
template <class... Values>
bool next_row(SQLite::Statement& statement, Values&... values) {
  if (!statement.executeStep()) return false;
  int index = 0;
  (copy_column(statement.getColumn(index++), values), ...);
  return true;
}

inline std::optional<int64_t> find_device(SQLite::Database& sqlite, const Device& device) {
  SQLite::Statement select(sqlite,
                           "SELECT id FROM devices WHERE (backend, name, family, features) = (?, ?, ?, ?)");
  rebind(select, device.backend, device.name, device.family, device.features);
  int64_t id = 0;
  return next_row(select, id) ? std::optional(id) : std::nullopt;
}

}  // namespace gd
