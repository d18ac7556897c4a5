// torch's header for vmap levels includes this library, which its wheels do not ship. It uses it only
// in inline functions that we never call, so declarations are enough.
#pragma once

#include <string>

namespace nlohmann {

struct json {
  template <class... T>
  json(const T&...);
  template <class T>
  T get() const;
  std::string dump() const;
  static json parse(const std::string&);
};

}  // namespace nlohmann
