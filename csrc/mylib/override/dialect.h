// How stock makes numbers of its generator's words depends on its release, its build and the CPU.
// So before we draw for a user, we compare some short draws with those of the kernel that we stand
// in for, on a generator that is made for the purpose.
#pragma once

#include <deque>

#include "mylib/override/generator.h"

namespace mylib::override {

// The differences that we can follow.
struct Dialect {
  bool fused;         // Its compiler made one instruction of a product and a sum.
  bool polynomials;   // It has vector functions for normals in float32.
  bool excludes_end;  // A uniform number that rounds to the upper bound becomes the lower.
};

// One side of that comparison.
class Trial {
 public:
  // With no dialect, it is stock's side.
  Trial(at::ScalarType of, std::optional<Dialect> ours);

  // A dense tensor to draw into, which will be compared.
  at::Tensor& blank(at::IntArrayRef sizes, at::ScalarType of, at::IntArrayRef strides = {});
  at::Tensor& blank() { return blank(length, dtype); }
  // Chances or weights, from 0 to 1.
  at::Tensor ramp(int64_t count) const;

  // Calls ATen's overload `Op`, or ours(dialect, args...).
  template <class Op>
  void draw(const auto& ours, auto&&... args) {
    if (ours_) {
      ours(*ours_, args...);
    } else {
      Op::redispatch(c10::DispatchKeySet(kCpu), args...);
    }
  }

  // Whether both have drawn the same bits, and have left their generators alike.
  bool agrees_with(const Trial& other) const;

  at::ScalarType dtype;
  int64_t length;  // Odd, and enough for a rare difference in rounding to show.
  at::Generator generator;

 private:
  std::optional<Dialect> ours_;
  std::deque<at::Tensor> results_;
};

// The dialect of one way of drawing, which is found once for each dtype.
class Dialects {
 public:
  // `run` makes draws that tell the dialects apart, and reach each rule that we share with stock.
  // A floating type that is narrower than `computed_in` has the dialect of that type, if any: its
  // own rounding would hide a wrong one in nearly all values.
  constexpr explicit Dialects(void (*run)(Trial&), at::ScalarType computed_in = at::kFloat)
      : run_(run), computed_in_(computed_in) {}

  // Empty if stock's numbers are not ours in any.
  std::optional<Dialect> of(at::ScalarType dtype);

 private:
  int find(at::ScalarType dtype);

  void (*run_)(Trial&);
  at::ScalarType computed_in_;
  // Threads that come first together all find the same. A fork could leave a lock held.
  std::array<std::atomic<int>, static_cast<size_t>(at::ScalarType::NumOptions)> found_{};
};

// Declaration D draws with draw(dialect, args...), once its `dialects` has one for this dtype.
template <class D>
Outcome draw_if_alike(at::ScalarType dtype, const auto&... args) {
  const std::optional<Dialect> dialect = D::dialects.of(dtype);
  return dialect ? D::draw(*dialect, args...) : kOtherNumbers;
}

}  // namespace mylib::override
