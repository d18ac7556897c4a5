// In which type the kernels read a problem's inputs. The types of results are the caller's choice.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include "mylib/reduce/problem.h"

namespace mylib::reduce {

// That of the first array which the problem writes, or reads a gradient from.
inline Type result_type_of(const Problem& problem) {
  const auto* output = std::ranges::find_if(problem.per_element, &Array::present);
  return (output != problem.per_element.end() ? *output : problem.per_result[0]).type;
}

inline Type as_number(Type type) { return type == Type::kBool ? Type::kU8 : type; }

// The one type that holds every input exactly, or as float64 does.
inline Type common_type(const Problem& problem, Type result) {
  const auto all = [&](auto holds) {
    return std::ranges::all_of(problem.inputs,
                               [&](const Array& in) { return !in.present() || holds(in.type); });
  };
  if (all([](Type type) { return type == Type::kBool; })) return Type::kBool;
  const Type first = as_number(problem.inputs[0].type);
  const bool same = all([&](Type type) { return as_number(type) == first; });
  const bool exact = !is_floating(result) && all([](Type type) { return !is_floating(type); });
  if (same && is_half(first) && problem.halves_as_float32) return Type::kF32;
  if (same && (exact || is_floating(first) || size_of(first) == 1)) return first;
  if (exact) return Type::kI64;
  return all(fits_float) ? Type::kF32 : Type::kF64;
}

// For a map. A wider output must not be rounded to the inputs' type on its way.
inline Type map_type(Type input, Type output) {
  if (output == input) return output;
  return output == Type::kF64 || input == Type::kF64 ? Type::kF64 : Type::kF32;
}

// `type` if the table has kernels for it, and else a type that has them and holds its values.
inline Type kernel_type(const Table& table, Type type, Type result) {
  const bool exact = !is_floating(type) && !is_floating(result);
  const Type wider = exact ? Type::kI64 : (fits_float(type) ? Type::kF32 : Type::kF64);
  for (const Type candidate : {type, as_number(type), wider, exact ? wider : Type::kF64}) {
    if (table[index_of(candidate)].inputs > 0) return candidate;
  }
  throw std::runtime_error(std::string("mylib: this reduction has no kernel for ") +
                           (exact ? "int64" : "float64"));
}

}  // namespace mylib::reduce
