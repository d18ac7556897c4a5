// The contract between the code that runs a reduction and its block kernels. A reduction defined in
// another library compiles these layouts into itself, and nothing else of ours but base/type.h.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::reduce {

// Raise it with every change of layout or meaning here. It started at 4 because release 0.1 had a
// count of inputs, 1 to 3, where DefinedReduction has its version.
inline constexpr int kBoundaryVersion = 6;

inline constexpr int kMaxInputs = 3;
inline constexpr int kMaxOutputs = 2;
inline constexpr int kMaxSlots = 4;
// The least dense side of a block: one whole vector on the widest instruction set.
inline constexpr int64_t kMinDense = 16;
// Kernels on short rows read them in pieces, and so up to this many bytes past the end of each.
inline constexpr int64_t kOverread = 15;

// The additions that one lane may take within the error bound of docs/accuracy.md: in float64, and
// in the float32 lanes of the half types.
inline constexpr int64_t kMostAdditions = 64;
inline constexpr int64_t kMostFloat32Additions = 32;

// The numbers that a pass takes besides the inputs, such as a shift or a scale. Each is an array
// with an entry for each result, or null. A description says how many it has, and what they mean.
using Coefficients = std::array<const double*, 5>;

// The states of several results. Each slot of the state is an array of 8-byte numbers.
struct States {
  double* data = nullptr;  // Holds integers if `type` says so.
  int64_t pitch = 0;       // From slot to slot. Leaves room to round the count up to whole vectors.
  Type type = Type::kF64;

  double* operator[](int64_t slot) const { return data + (slot * pitch); }
  States from(int64_t result) const { return {data + result, pitch, type}; }
};

// What follows a description's own `project` on the way from a floating state to a result.
struct Projection {
  double divisor = 1;
  bool root = false;
};

// Has a kernel store results in their final type, and no states.
struct Finish {
  std::array<char*, kMaxOutputs> to{};  // Dense. The first is null if states are wanted.
  Projection projection;
  // For kernels that `may_overflow`: set if the size of any sum is below `least`, or is not finite.
  bool* doubtful = nullptr;
  double least = 0;
};

// `results` x `runs` x `length` elements of each array.
// - Kernels `along` need dense runs, with a length of at least kMinDense.
// - Kernels `across` need that many results, dense, and a length of 1.
// - Kernels on `short_rows` need that many results, each with one dense run of up to
// kMostAdditions.
//   Those of maps need a multiple of kMinDense, and no gaps between the runs.
struct Block {
  struct Array {
    char* data;
    int64_t run_stride;  // In bytes.
    int64_t result_stride;
  };
  // Where the elements stand among all those behind their result, for states with an index.
  struct Positions {
    int64_t first;
    int64_t element_step;
    int64_t run_step;
  };

  int64_t results;
  int64_t runs;
  int64_t length;
  std::array<Array, kMaxInputs> in;
  Array out;      // Of a map.
  States states;  // Of a reduction, overwritten.
  Finish finish;  // Not for kernels `along`. Positions must then start at 0 and step by 1.
  Coefficients coefficients;
  double parameter;  // One number for all results, such as the order of a norm.
  Positions positions;
  int64_t ahead;     // How many bytes ahead to prefetch a dense stream.
  bool bands_to_l2;  // Whether `across` prefetches the runs below to L2 instead.
};

// A reduction or an elementwise map, for one type of element.
struct Kernels {
  int inputs = 0;  // 0 where the type has no kernels of its own and must be converted.
  void (*along)(const Block&) = nullptr;
  void (*across)(const Block&) = nullptr;
  void (*short_rows)(const Block&) = nullptr;  // May be null. Has the bits of `across`.
  // Whether its float32 lanes may be too narrow for the values.
  bool may_overflow = false;
  bool may_underflow = false;
  // May be null. A reduction that cannot underflow, and gives 0 only where every term here is 0.
  const std::array<Kernels, kTypes>* witness = nullptr;

  // The rest is for reductions.
  int slots = 0;
  Type state = Type::kF64;
  bool exact = false;    // It selects, so an element that comes again changes nothing.
  bool indexed = false;  // Slot 1 is an index.
  void (*clear)(States, int64_t count) = nullptr;
  void (*combine)(States into, States later, int64_t count) = nullptr;
  // If it `may_overflow`: marks the results with a sum whose size is below `least` or not finite,
  // unless there are `witnesses` and theirs is 0. Returns whether it marked any.
  bool (*find_doubts)(States, int64_t count, double least, const double* witnesses,
                      double* marks) = nullptr;

  // The rest is for those whose description has a `project`.
  std::array<Type, kMaxOutputs> outputs{};  // What a Finish stores.
  // Turns the first slots into the outputs, as 8-byte numbers. If it is indexed, the first is
  // int64.
  void (*project)(States, int64_t count, Projection, double parameter) = nullptr;
};

using Table = std::array<Kernels, kTypes>;  // By Type.

}  // namespace mylib::reduce

namespace mylib::kernels {

// What MYLIB_DEFINE_REDUCTION makes. The version must stay first, so that every release finds it.
struct DefinedReduction {
  int version;
  int inputs;
  const reduce::Table* table;                                       // Has one slot.
  void (*project)(double* totals, int64_t results, int64_t count);  // Finishes them in place.
};

}  // namespace mylib::kernels
