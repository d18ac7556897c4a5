// Puts mylib's kernels in place of ATen's CPU kernels, and a pool behind its allocator, for
// the whole process.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mylib/base/export.h"

namespace mylib {

// Operators by name, such as "flip" or "mse_loss", and "memory" for the pool. "kernels" stands for
// the calls that we run faster than stock, "default" for those and the pool, and "all" for
// everything. An unknown name throws std::invalid_argument.
using OverrideNames = std::vector<std::string>;

// Replaces the set in force. The first call edits the dispatcher's tables, which torch does not
// lock: make it before other threads run operators. Later switches are safe at any time.
MYLIB_API void enable_override(const OverrideNames& only = {"default"});
MYLIB_API void disable_override();
MYLIB_API bool is_override_enabled();

namespace detail {
MYLIB_API int64_t open_override_scope(const OverrideNames& only);
MYLIB_API void close_override_scope(int64_t scope) noexcept;
}  // namespace detail

// Keeps a set in force while it lives. Guards may nest, and may end in any order.
class OverrideGuard {
 public:
  explicit OverrideGuard(const OverrideNames& only = {"default"})
      : scope_(detail::open_override_scope(only)) {}
  OverrideGuard(const OverrideGuard&) = delete;
  OverrideGuard& operator=(const OverrideGuard&) = delete;
  ~OverrideGuard() { detail::close_override_scope(scope_); }

 private:
  int64_t scope_;
};

}  // namespace mylib
