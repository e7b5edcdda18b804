// Lays out a table of text.
#pragma once

#include "core/text.h"

namespace temper {

// Rows in aligned columns. `alignment` has an `l` or an `r` for each column.
class Columns {
 public:
  explicit Columns(std::string alignment, std::string indent = "")
      : alignment_(std::move(alignment)), indent_(std::move(indent)) {}

  void add(Names row) { rows_.push_back(std::move(row)); }
  std::string text() const;

 private:
  std::string alignment_;
  std::string indent_;
  std::vector<Names> rows_;
};

}  // namespace temper
