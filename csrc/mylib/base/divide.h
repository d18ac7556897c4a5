#pragma once

#include <cstdint>

namespace mylib::detail {

// Needs b > 0. Never overflows.
inline int64_t ceil_div(int64_t a, int64_t b) { return (a / b) + (a % b > 0 ? 1 : 0); }

inline int64_t round_up(int64_t count, int64_t unit) { return ceil_div(count, unit) * unit; }

}  // namespace mylib::detail
