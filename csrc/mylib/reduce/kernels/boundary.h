// The contract between the reduction drivers and their block kernels.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::kernels {

inline constexpr int kMaxInputs = 3;
inline constexpr int kMaxSlots = 4;
inline constexpr int64_t kMaxGroup = 1024;  // Results in one block.
// The least dense side of a block: one whole vector on the widest instruction set.
inline constexpr int64_t kMinDense = 16;

// Numbers that differ from result to result: one array for each, or null.
using Params = std::array<const double*, 4>;

// The states of several results. Each slot of the state is an array of 8-byte numbers.
struct States {
  double* data = nullptr;  // Holds integers if `type` says so.
  int64_t pitch = 0;       // From slot to slot. Leaves room to round the count up to whole vectors.
  Type type = Type::kF64;

  double* operator[](int64_t slot) const { return data + (slot * pitch); }
  States from(int64_t result) const { return {data + result, pitch, type}; }
};

// The numbers that a call has besides its arrays.
struct Options {
  double ord = 2;
  double eps = 0;
  double correction = 0;
  double constant = 0;  // The parameter of map_reduce. A distance adds it to each difference.
};

// `results` x `runs` x `length` elements of each array. Kernels `along` need a length of at least
// kMinDense, and dense runs. Kernels `across` need that many results, dense, and take a length
// of 1.
struct Block {
  struct Array {
    char* data;
    int64_t run_stride;  // In bytes.
    int64_t result_stride;
  };

  int64_t results;
  int64_t runs;
  int64_t length;
  std::array<Array, kMaxInputs> in;
  Array out;      // Of a map.
  States states;  // Of a reduction, overwritten.
  Params params;
  const Options* options;
  // For states with an index: that of the first element, and the steps along and between runs.
  std::array<int64_t, 3> index;
};

// A reduction or an elementwise map, for one type of element.
struct Kernels {
  int inputs = 0;  // 0 where the type has no kernels of its own and must be converted.
  void (*along)(const Block&) = nullptr;
  void (*across)(const Block&) = nullptr;
  bool may_overflow = false;  // Its float32 lanes may be too narrow for the values.

  // The rest is for reductions.
  int slots = 0;
  Type state = Type::kF64;
  bool indexed = false;  // Slot 1 is an index.
  void (*clear)(States, int64_t count) = nullptr;
  void (*combine)(States into, States later, int64_t count) = nullptr;
};

// By Type. Float32 and float64 must be there, and int64 for integer results.
using Table = std::array<Kernels, kTypes>;

}  // namespace mylib::kernels
