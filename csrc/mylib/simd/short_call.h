#pragma once

namespace mylib::detail {

// While one lives, its thread runs AVX2 kernels in place of AVX-512 ones, which have the same bits.
// On Intel's Skylake family a single 512-bit operation lowers the clock by a fifth for most of a
// millisecond, which costs the code around a short call more than the call gains.
class ShortCall {
 public:
  ShortCall();
  ShortCall(const ShortCall&) = delete;
  ShortCall& operator=(const ShortCall&) = delete;
  ~ShortCall();

 private:
  int outer_;
};

}  // namespace mylib::detail
