#include "mylib/simd/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <utility>

#include "mylib/base/choice.h"
#include "mylib/simd/short_call.h"

namespace mylib {
namespace {

// Places in MYLIB_EACH_ISA, on x86-64.
constexpr int kAvx2 = 1;
constexpr int kAvx512 = 2;

thread_local int widest = kAvx512;

#if defined(__x86_64__) && !defined(MYLIB_ONLY_ISA)
// A virtual machine may hide F16C and leave AVX2. Clang 16's __builtin_cpu_supports cannot ask.
bool has_f16c() {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}
#endif

std::vector<Choice<int>::Option> supported() {
#if defined(MYLIB_ONLY_ISA)
#define MYLIB_QUOTE(isa, ...) #isa
  return {{MYLIB_EACH_ISA(MYLIB_QUOTE, ), 0}};
#elif defined(__x86_64__)
  std::vector<Choice<int>::Option> sets;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    sets.emplace_back("avx512", kAvx512);
  }
  if (avx2) sets.emplace_back("avx2", kAvx2);
  sets.emplace_back("baseline", 0);
  return sets;
#elif defined(__aarch64__)
  return {{"neon", 0}};
#else
  return {{"baseline", 0}};
#endif
}

Choice<int>& isas() {
  static auto& choice = *new Choice<int>("instruction set", "TORCH_EXT_ISA", supported());
  return choice;
}

}  // namespace

void set_isa(std::string_view name) { isas().set(name); }
std::string get_isa() { return isas().get().first; }
std::vector<std::string> available_isas() { return isas().names(); }
int detail::isa_index() { return std::min(isas().get().second, widest); }

detail::ShortCall::ShortCall() : outer_(std::exchange(widest, kAvx2)) {}
detail::ShortCall::~ShortCall() { widest = outer_; }

}  // namespace mylib
