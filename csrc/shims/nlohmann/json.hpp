// The one header that tells a batching rule its level of vmap includes this library, which torch's
// wheels do not ship. It uses it only in inline functions that we never call, so declarations are
// enough. CMakeLists.txt takes this file only for such a torch. torch.library.register_vmap would
// need no header, but refuses keyword tensors such as `weight`.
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
