// What kind of call this is, and whether it is large enough for us to win at that kind. The floors
// are measured: benchmarks/floors.py writes floor_table.h. Nothing here reads an element.
#pragma once

#include "mylib/base/name.h"
#include "mylib/loop/kind.h"
#include "mylib/override/takeover.h"
#include "mylib/simd/isa.h"

namespace mylib::override {

using at::IntArrayRef;
using at::Scalar;
using at::Tensor;
using Dims = at::OptionalIntArrayRef;
using OneDim = std::optional<int64_t>;

// For each class of dtype and kind, the exponent of the least size that the default set takes. The
// classes are float32, float64, bfloat16, float16, bool, and others of 1 byte, 2 or 4, and more.
struct Floors {
  static constexpr uint8_t kNever = 62;
  std::string_view name;
  std::array<std::array<uint8_t, loop::kKinds>, 8> exponents;
  uint8_t least = kNever;
};

#include "mylib/override/floor_table.h"

// Operators that run alike share a name here. One that is not measured is never taken by default.
template <Name kName>
inline constexpr Floors floors = [] {
  const auto* measured = std::ranges::find(kFloorTable, kName.text, &Floors::name);
  Floors unknown{kName.text, {}};
  for (auto& each : unknown.exponents) each.fill(Floors::kNever);
  return measured == std::end(kFloorTable) ? unknown : *measured;
}();

// While floors are measured, all calls reach them or none, and a name asks only for the default.
enum class Survey : uint8_t { kOff, kAllReach, kNoneReach };
inline std::atomic<Survey> survey = Survey::kOff;
inline bool surveying() { return survey != Survey::kOff; }

// A call as the floors see it, or the reason to hand it on. Its arguments may still be bad ones.
struct Work {
  using Tensors = std::array<const Tensor*, 3>;
  static constexpr double kTooMany = 0x1p61;

  Outcome outcome = kTaken;
  const Floors* floors = nullptr;  // Null for a call that we take at any size.
  loop::Kind (*classify)(const loop::Layout&) = nullptr;
  Tensors tensors{};  // From the front. The first gives the class of dtype.
  DimSet dims = 0;
  double size = 0;  // In elements, once they are broadcast.
  bool may_mix_dtypes = false;

  Work(Outcome reason) : outcome(reason) {}
  explicit Work(const Tensor& any) : tensors{&any}, size(static_cast<double>(any.numel())) {}
  Work(const Floors& of, decltype(classify) by, Tensors inputs, DimSet reduced = 0);
  bool reaches(int exponent) const { return size >= static_cast<double>(int64_t{1} << exponent); }
  bool is_small() const { return floors != nullptr && !reaches(floors->least) && !surveying(); }
  bool reaches_its_floor() const;
};

// For a kind of call that the floors cannot tell from others, and at which stock is as fast.
inline Work only_when_named(Work work) {
  work.floors = &floors<"never measured">;
  return work;
}

// For kernels that fuse products. Without FMA in the CPU, each is a call of the C library.
inline Work with_fma(const Work& work) {
  return detail::isa_has_fma() ? work : only_when_named(work);
}

// As a list, which is empty for all.
inline IntArrayRef as_dims(const OneDim& dim) { return dim ? IntArrayRef(*dim) : IntArrayRef(); }
inline IntArrayRef as_dims(const int64_t& dim) { return dim; }
inline IntArrayRef as_dims(Dims dims = {}) { return dims.value_or(IntArrayRef()); }
inline DimSet dims_of(const Tensor& self, const auto&... dims) {
  return dims_among(self.dim(), as_dims(dims...));
}

// A reduction, a selection, and a function of each element, whose tensors may differ in dtype.
inline Work along(const Floors& of, const Tensor& self, const auto&... dims) {
  return {of, loop::kind_of_reduction, {&self}, dims_of(self, dims...)};
}
inline Work within(const Floors& of, const Tensor& self, const auto&... dims) {
  return {of, loop::kind_of_selection, {&self}, dims_of(self, dims...)};
}
inline Work elementwise(const Floors& of, Work::Tensors tensors) {
  Work work(of, loop::kind_of_map, tensors);
  work.may_mix_dtypes = true;
  return work;
}

}  // namespace mylib::override
