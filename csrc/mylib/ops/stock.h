#pragma once

#include <utility>

namespace mylib::ops {

// While one lives, ATen's operators reach their stock kernels on this thread, override or not.
class StockScope {
 public:
  StockScope() = default;
  StockScope(const StockScope&) = delete;
  StockScope& operator=(const StockScope&) = delete;
  ~StockScope() { open = was_open_; }

  static bool is_open() { return open; }

 private:
  static inline thread_local bool open = false;
  bool was_open_ = std::exchange(open, true);
};

}  // namespace mylib::ops
