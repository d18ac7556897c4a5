// The choice of instruction set, and functions that exist once for each.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "mylib/base/export.h"

namespace mylib {

// "avx512", "avx2" or "baseline" on x86-64, and "neon" on Arm, for the whole process.
// Throws std::invalid_argument for a set that this CPU lacks.
MYLIB_API void set_isa(std::string_view name);
MYLIB_API std::string get_isa();
MYLIB_API std::vector<std::string> available_isas();  // Best first.

namespace detail {

// In bytes. Every instruction set has vectors of this size, and shuffles bytes only within it.
inline constexpr int kNarrowestVector = 16;

MYLIB_API int isa_index();  // Into MYLIB_EACH_ISA.

// Whether "baseline" is in use although nobody has asked for it by name.
bool fell_back_to_baseline();

// Whether `multiply_add` is one instruction in the set in use.
bool isa_has_fma();

// Whether the CPU has AVX-512, but not its products of bfloat16.
bool has_avx512_without_bfloat16();

template <class Signature>
struct PerIsa;

template <class... Args>
struct PerIsa<void(Args...)> {
  using Function = void (*)(Args...);
  const Function& (*current)();

  void operator()(Args... args) const { current()(args...); }
};

}  // namespace detail
}  // namespace mylib

#if defined(MYLIB_ONLY_ISA)
#define MYLIB_DETAIL_APPLY(apply, ...) apply(__VA_ARGS__)
#define MYLIB_EACH_ISA(apply, ...) MYLIB_DETAIL_APPLY(apply, MYLIB_ONLY_ISA, __VA_ARGS__)
#elif defined(__x86_64__)
#define MYLIB_EACH_ISA(apply, ...) \
  apply(baseline, __VA_ARGS__) apply(avx2, __VA_ARGS__) apply(avx512, __VA_ARGS__)
#else
#define MYLIB_EACH_ISA(apply, ...) apply(baseline, __VA_ARGS__)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define MYLIB_DETAIL_DECLARE(isa, Type, name) extern const Type name##_##isa;
#define MYLIB_DETAIL_ADDRESS(isa, name) &name##_##isa,
#define MYLIB_DETAIL_JOIN(a, b) a##_##b
#define MYLIB_DETAIL_NAME(name, isa) MYLIB_DETAIL_JOIN(name, isa)

// Declares a constant for each instruction set, and `getter()` for that of the current one.
#define MYLIB_DECLARE_CONSTANT_PER_ISA(Type, name, getter)                              \
  MYLIB_EACH_ISA(MYLIB_DETAIL_DECLARE, Type, name)                                      \
  inline const Type& getter() {                                                         \
    static constexpr const Type* kAll[] = {MYLIB_EACH_ISA(MYLIB_DETAIL_ADDRESS, name)}; \
    return *kAll[::mylib::detail::isa_index()];                                         \
  }                                                                                     \
  static_assert(true)

// Starts the definition of that constant, in a source given to mylib_add_kernels. It is constinit
// because code that ran at load time might use instructions that the CPU lacks.
#define MYLIB_DEFINE_CONSTANT_PER_ISA(Type, name) \
  extern constinit const Type MYLIB_DETAIL_NAME(name, MYLIB_ISA)

// A function that is compiled for each instruction set. A call runs that of the current one.
//
//   MYLIB_DECLARE_PER_ISA(scale, void(float* data, float factor));   // In a header.
//   MYLIB_DEFINE_PER_ISA(scale) = scale_in_vectors;                  // In a kernel source.
#define MYLIB_DECLARE_PER_ISA(name, Signature)                                         \
  MYLIB_DECLARE_CONSTANT_PER_ISA(std::add_pointer_t<Signature>, name, current_##name); \
  inline constexpr ::mylib::detail::PerIsa<Signature> name { current_##name }
#define MYLIB_DEFINE_PER_ISA(name) MYLIB_DEFINE_CONSTANT_PER_ISA(decltype(name)::Function, name)
// NOLINTEND(bugprone-macro-parentheses)
