#pragma once

#include "mylib/reduce/kernels/boundary.h"
#include "mylib/simd/isa.h"

namespace mylib::kernels {

// Up to kMaxGroup neighbouring results, with all the elements behind them. The drivers provide it,
// and hide layouts, types and threads. Arrays have one entry for each result, and live as long as
// the group. A group is sized to stay in cache where it can, so a second pass over it is cheap.
class Group {
 public:
  int64_t size = 0;
  int64_t count = 0;  // Of elements behind each result.
  Options options;
  // The narrowest floating type for all inputs, or the integer or bool type that they share.
  Type input_type = Type::kF64;
  Type result_type = Type::kF64;

  // An array whose contents are unset.
  virtual double* array() = 0;

  // One pass. The states are doubles, unless both the inputs and the result are integers.
  virtual States reduce(const Table& table, const Params& params = {}) = 0;
  // A pass for the results where `wanted` is not 0. The others keep their states, so that what one
  // result needs never changes the bits of another.
  virtual void redo(const double* wanted, States states, const Table& table,
                    const Params& params = {}) = 0;
  // A pass over the first few elements alone. Returns how many, or 0 if a whole pass is cheap.
  virtual int64_t sample(const Table& table, States& states) = 0;

  // The arrays of the call that have one value for each result: the results, or their gradients.
  virtual bool has(int array) const = 0;
  virtual void write(int array, const double* values, Type type = Type::kF64) = 0;
  virtual double* read(int array) = 0;  // Zeros if it is absent.

  // Fills an output that has one value for each element, unless it is absent.
  virtual void map(int output, const Table& table, const Params& params) = 0;
  // Both outputs, in one read of the inputs.
  virtual void map_both(const Table& table, const Params& first, const Params& second) = 0;

  // The array of f(0), f(1), ...
  template <class F>
  __attribute__((always_inline)) double* each(F f) {
    double* __restrict values = array();
    for (int64_t i = 0, n = size; i < n; ++i) values[i] = f(i);
    return values;
  }

  double* filled(double value) {
    return each([value](int64_t) { return value; });
  }

  // As `each` for a predicate, but null if it holds nowhere.
  template <class F>
  __attribute__((always_inline)) const double* where(F f) {
    int64_t found = 0;
    for (int64_t i = 0, n = size; i < n; ++i) found += f(i) ? 1 : 0;
    return found == 0 ? nullptr : each(f);
  }

 protected:
  ~Group() = default;
};

// An operator's arithmetic: which passes to make over a group, and what to write.
using Recipe = void (*)(Group&);

// What MYLIB_DEFINE_REDUCTION makes.
struct DefinedReduction {
  int inputs;
  Recipe recipe;
};

}  // namespace mylib::kernels
