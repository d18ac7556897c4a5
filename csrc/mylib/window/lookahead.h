// Passes read several rows at once, and leave memory idle while they work in a buffer, so the CPU's
// own prefetching gets little done. They ask for the next tile as they compute this one.
#pragma once

#include <initializer_list>

#include "mylib/base/cache.h"
#include "mylib/window/box.h"

namespace mylib::window {

// For one thread.
class Lookahead {
 public:
  // More of a tile would leave L2 before its turn.
  static constexpr int64_t kMostBytes = 2 * detail::kFitsL2;

  // Arrays that stay in L3 take up to 1.4 times as long with it, and others down to half.
  static bool pays(const Box& to, const Box& from) {
    return to.bytes() + from.bytes() > detail::kFitsL3;
  }

  // Call it before each tile, with the memory of the next. A box with no data is passed over.
  void aim_at(std::initializer_list<Box> boxes);
  // For the passes. Null until it has been aimed.
  Fetcher* fetcher() { return fetcher_.pace > 0 ? &fetcher_ : nullptr; }

 private:
  void add(const Box& box);

  std::vector<Fetcher::Run> runs_;
  Fetcher fetcher_;
};

}  // namespace mylib::window
