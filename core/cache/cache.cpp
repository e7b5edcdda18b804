#include "core/cache/cache.h"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace temper {

std::string digest(std::string_view bytes) {
  return to_string(boost::uuids::name_generator_sha1({})(bytes.data(), bytes.size()));
}

Path cache_folder(std::string_view name) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && Path(cache).is_absolute()) return Path(cache) / "temper" / name;
  const char* home = std::getenv("HOME");
  return Path(home != nullptr ? home : ".") / ".cache/temper" / name;
}

}  // namespace temper
