// What the definition of a reduction is written against.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/memory/scratch.h"
#include "mylib/reduce/operands.h"

namespace mylib::copy {
struct View;
}

namespace mylib::reduce {

struct Pass;
struct ReducePlan;

// Makes passes over a group of up to kMaxGroup neighbouring results, and all the elements behind
// them. It hides layouts, types and threads. A group is sized to stay in cache where it can, so a
// second pass is cheap. Arrays have one entry for each result, and live as long as this does.
class Passes {
 public:
  Passes(const Problem& problem, const ReducePlan& plan, const Offsets& origin, int64_t results,
         bool parallel);

  int64_t size;   // Of the group.
  int64_t count;  // Of elements behind each result.
  Type result_type;
  // The narrowest floating type for all inputs, or the integer or bool type that they share.
  Type input_type;

  // One pass. The states are doubles, unless both the inputs and the result are integers.
  States reduce(const Table& table, const Coefficients& coefficients = {});
  // A pass for the results where `wanted` is not 0. The others keep their states, so that what one
  // result needs never changes the bits of another.
  void redo(const double* wanted, States states, const Table& table,
            const Coefficients& coefficients = {}) const;
  // A pass over the first few elements alone. Returns how many, or 0 if a whole pass is cheap.
  int64_t sample(const Table& table, States& states);

  // The problem's `per_result` arrays.
  bool has(int array) const { return problem_.per_result[array].present; }
  void write(int array, const double* values, Type type = Type::kF64) const;
  double* read(int array);  // Zeros if it is absent.

  // Fills one of the problem's `per_element` arrays, unless it is absent.
  void map(int output, const Table& table, const Coefficients& coefficients) const;
  // Both of them, in one read of the inputs.
  void map_both(const Table& table, const Coefficients& first, const Coefficients& second) const;

  // An array whose contents are unset.
  double* array();

  // The array of f(0), f(1), ... Inlined, so that the loop has the caller's instruction set.
  template <class F>
  __attribute__((always_inline)) double* each(F f) {
    double* __restrict values = array();
    for (int64_t i = 0, n = size; i < n; ++i) values[i] = f(i);
    return values;
  }

  __attribute__((always_inline)) double* filled(double value) {
    double* values = array();
    for (int64_t i = 0, n = size; i < n; ++i) values[i] = value;
    return values;
  }

  // As `each` for a predicate, but null if it holds nowhere.
  template <class F>
  __attribute__((always_inline)) const double* where(F f) {
    int64_t found = 0;
    for (int64_t i = 0, n = size; i < n; ++i) found += f(i) ? 1 : 0;
    return found == 0 ? nullptr : each(f);
  }

 private:
  // Results [first, last) of `whole`, read as `type`.
  Passes(const Passes& whole, int64_t first, int64_t last, Type type);

  Pass pass(const Table& table, const Coefficients& coefficients, int output) const;
  void redo_doubtful_sums(States states, int slots, const Table& table,
                          const Coefficients& coefficients) const;
  copy::View view_of(int array) const;

  const Problem& problem_;
  const ReducePlan& plan_;
  Offsets origin_;
  int64_t leaves_;  // How many a pass takes.
  bool parallel_;   // Whether threads share out those leaves.
  memory::Scratch scratch_;
};

// Plans the problem, and calls `body` for each group of its results, on any thread.
void for_each_group(const Problem& problem, detail::FunctionRef<void(Passes&)> body,
                    Positions positions = Positions::kUnused);

}  // namespace mylib::reduce
