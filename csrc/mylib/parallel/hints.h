// Hints for the `for` loop on the next line. Without OpenMP they vanish, and the loop means the
// same.
//
//   MYLIB_SIMD_LOOP        its iterations are independent
//   MYLIB_SIMD_SUM(x)      but for adding to x, which may happen in any order
//   MYLIB_SIMD_MAX(x)      but for raising x to a maximum
//
// With the last two, floating results may differ between instruction sets.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#define MYLIB_DETAIL_PRAGMA(text) __pragma(text)
#else
#define MYLIB_DETAIL_PRAGMA(text) _Pragma(#text)
#endif

// `omp simd` came with OpenMP 4. MSVC has it under /openmp:experimental, and GCC and Clang also
// under -fopenmp-simd; neither flag shows in a macro, so MYLIB_OPENMP_SIMD stands for them.
#if defined(MYLIB_OPENMP_SIMD) || (defined(_OPENMP) && _OPENMP >= 201307)
#define MYLIB_SIMD_LOOP MYLIB_DETAIL_PRAGMA(omp simd)
// NOLINTBEGIN(bugprone-macro-parentheses): OpenMP wants a bare name.
#define MYLIB_SIMD_SUM(x) MYLIB_DETAIL_PRAGMA(omp simd reduction(+ : x))
#define MYLIB_SIMD_MAX(x) MYLIB_DETAIL_PRAGMA(omp simd reduction(max : x))
// NOLINTEND(bugprone-macro-parentheses)
#else
#define MYLIB_SIMD_LOOP
#define MYLIB_SIMD_SUM(x)
#define MYLIB_SIMD_MAX(x)
#endif
