#pragma once

#include <cfenv>

namespace mylib::reduce {

// Tells whether arithmetic on this thread has overflowed since it was made. If none has, a sum that
// is infinite or NaN owes that to an input, and wider lanes would give the same.
class OverflowWatch {
 public:
  explicit OverflowWatch(bool watches) : watches_(watches), had_(watches && is_flagged()) {
    if (!had_) return;
    std::fegetexceptflag(&before_, FE_OVERFLOW);
    std::feclearexcept(FE_OVERFLOW);
  }
  OverflowWatch(const OverflowWatch&) = delete;
  OverflowWatch& operator=(const OverflowWatch&) = delete;
  ~OverflowWatch() {
    if (had_) std::fesetexceptflag(&before_, FE_OVERFLOW);
  }

  bool has_seen_one() const { return watches_ && is_flagged(); }

 private:
  static bool is_flagged() { return std::fetestexcept(FE_OVERFLOW) != 0; }

  bool watches_;
  bool had_;  // The program's own flag is put back.
  std::fexcept_t before_{};
};

}  // namespace mylib::reduce
