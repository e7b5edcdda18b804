// The suites that are compiled into temper, which a command takes by name.
#pragma once

#include <string>
#include <vector>

namespace temper::importer {

struct BuiltinSuite {
  std::string name;
  std::string text;

  // Its first line, which is a comment.
  std::string summary() const { return text.substr(2, text.find('\n') - 2); }
};

// The .suite files in this folder, and `models`.
std::vector<BuiltinSuite> builtin_suites();

}  // namespace temper::importer
