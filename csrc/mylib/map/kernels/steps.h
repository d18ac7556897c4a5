// The kernels of a program's steps, as the evaluator calls them.
#pragma once

#include "mylib/map/kernels/piece.h"
#include "mylib/map/program.h"
#include "mylib/simd/isa.h"

namespace mylib::map {

// Whole batches of each argument. The result may be one of them.
struct Operands {
  std::array<const char*, kMostArguments> in;
  std::array<int64_t, kMostArguments> advance;  // The bytes of a batch, or 0 to repeat the first.
  char* out;
  int64_t batches;
  int64_t ahead;  // How many bytes to prefetch.
};

using Kernel = void (*)(const Operands&);

struct Definition {
  size_t arguments = 0;
  bool gives_bools = false;
  double cost = 0;                       // Of an element, in those of a sum.
  std::array<Kernel, kTypes> kernels{};  // Null for the types that have to be converted.
};

// By function. Each source fills in its own.
using Definitions = std::array<Definition, static_cast<size_t>(Function::kConvert)>;
MYLIB_DECLARE_CONSTANT_PER_ISA(Definitions, of_arithmetic, arithmetic);
MYLIB_DECLARE_CONSTANT_PER_ISA(Definitions, of_division, division);
MYLIB_DECLARE_CONSTANT_PER_ISA(Definitions, of_functions, functions);
MYLIB_DECLARE_CONSTANT_PER_ISA(Definitions, of_activations, activations);

inline const Definition& definition_of(Function function) {
  const auto index = static_cast<size_t>(function);
  if (function < Function::kFloorDivide) return arithmetic()[index];
  if (function < Function::kExp) return division()[index];
  return (function < Function::kElu ? functions() : activations()).at(index);
}

}  // namespace mylib::map
