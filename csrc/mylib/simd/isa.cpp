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
// Asks the CPU itself, since __builtin_cpu_supports says no to all for a maker that it does not
// know.
int widest_of_this_cpu() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned unused = 0;
  unsigned basic = 0;
  unsigned extended = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  // A virtual machine may hide F16C and leave AVX2.
  if (!has(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) || !has(extended, bit_AVX2)) return 0;

  // The registers that the system saves for a thread.
  constexpr unsigned kUpTo256Bits = 0x06;
  constexpr unsigned kUpTo512Bits = 0xe6;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  if (!has(saved, kUpTo256Bits)) return 0;
  const bool avx512 = has(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  return avx512 && has(saved, kUpTo512Bits) ? kAvx512 : kAvx2;
}
#endif

std::vector<Choice<int>::Option> supported() {
#if defined(MYLIB_ONLY_ISA)
#define MYLIB_QUOTE(isa, ...) #isa
  return {{MYLIB_EACH_ISA(MYLIB_QUOTE, ), 0}};
#elif defined(__x86_64__)
  std::vector<Choice<int>::Option> sets{{"avx512", kAvx512}, {"avx2", kAvx2}, {"baseline", 0}};
  sets.erase(sets.begin(), sets.begin() + (kAvx512 - widest_of_this_cpu()));
  return sets;
#elif defined(__aarch64__)
  return {{"neon", 0}};
#else
  return {{"baseline", 0}};
#endif
}

// Whoever limits ATen's instruction set has the same reason to limit ours.
int widest_for_aten() {
  const char* variable = std::getenv("ATEN_CPU_CAPABILITY");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name == "default") return 0;
  return name == "avx2" ? kAvx2 : kAvx512;
}

Choice<int>& isas() {
  static auto& choice = *[] {
    const std::vector<Choice<int>::Option> sets = supported();
    const auto too_wide = std::ranges::count_if(
        sets, [](const Choice<int>::Option& set) { return set.second > widest_for_aten(); });
    return new Choice<int>("instruction set", "TORCH_EXT_ISA", sets, too_wide);
  }();
  return choice;
}

}  // namespace

void set_isa(std::string_view name) { isas().set(name); }
std::string get_isa() { return isas().get().first; }
std::vector<std::string> available_isas() { return isas().names(); }
int detail::isa_index() { return std::min(isas().get().second, widest); }

bool detail::fell_back_to_baseline() {
  const Choice<int>& choice = isas();
  return choice.get().second == 0 && !choice.was_chosen() && choice.get().first == "baseline";
}

bool detail::isa_has_fma() {
  const auto& [name, index] = isas().get();
  return index > 0 || name != "baseline";
}

bool detail::has_avx512_without_bfloat16() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512f") && !__builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

detail::ShortCall::ShortCall() : outer_(std::exchange(widest, kAvx2)) {}
detail::ShortCall::~ShortCall() { widest = outer_; }

}  // namespace mylib
