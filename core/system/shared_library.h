// Libraries that are loaded at run time, so that one binary starts on a machine without them.
#pragma once

#include <string>

#include "core/error.h"
#include "core/text.h"

namespace temper {

// A library stays loaded for good.
class SharedLibrary {
 public:
  // The first of the files that has the function `telltale`. Each is looked for on the loader's path, and
  // then in `folders`.
  SharedLibrary(const Names& files, const char* telltale, const Names& folders = {});

  bool is_loaded() const { return handle_ != nullptr; }
  const std::string& looked_for() const { return looked_for_; }

  // The file that the links lead to, whose name has the exact version.
  const std::string& file() const { return file_; }
  std::string file_name() const { return file_.substr(file_.rfind('/') + 1); }

  // Null if the library or the function is missing.
  template <class Signature>
  Signature* find(const char* name) const {
    return reinterpret_cast<Signature*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string looked_for_;
  std::string file_;
};

// A function of a library. If an older version lacks it, only calling it fails.
template <class Signature>
class Symbol {
 public:
  Symbol(const SharedLibrary& library, std::string name)
      : name_(std::move(name)), function_(library.find<Signature>(name_.c_str())) {}

  const std::string& name() const { return name_; }

  template <class... Arguments>
  auto operator()(Arguments... arguments) const {
    if (function_ == nullptr) fail("the installed library is too old: it has no {}", name_);
    return function_(arguments...);
  }

 private:
  std::string name_;
  Signature* function_;
};

}  // namespace temper
