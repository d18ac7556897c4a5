// What the definition of a reduction is written against.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/memory/scratch.h"
#include "mylib/reduce/operands.h"

namespace mylib::reduce {

struct Pass;
struct ReducePlan;

// Which integer states give the result whatever else comes, as a true one does for `any`.
enum class SettledBy : uint8_t { kNothing, kZero, kNonzero };

// Makes passes over a group of up to 1,024 neighbouring results, and all the elements behind
// them. It hides layouts, types and threads. A group is sized to stay in cache where it can, so a
// second pass is cheap. Arrays have one entry for each result, and live as long as this does.
class Passes {
 public:
  Passes(const Problem& problem, const ReducePlan& plan, const Group& group, double parameter,
         bool parallel);

  int64_t size;   // Of the group.
  int64_t count;  // Of elements behind each result.
  Type result_type;
  // The narrowest floating type for all inputs, or the integer or bool type that they share.
  Type input_type;
  // Lets a pass skip the rest of its elements, once all its states are of this kind.
  SettledBy settled_by = SettledBy::kNothing;

  // One pass. The states are doubles, unless both the inputs and the result are integers.
  States reduce(const Table& table, const Coefficients& coefficients = {});
  // One pass, whose states the description then turns into its results, one in each slot.
  States project(const Table& table, Projection projection = {});
  // A pass for the results where `wanted` is not 0. The others keep their states, so that what one
  // result needs never changes the bits of another.
  void redo(const double* wanted, States states, const Table& table,
            const Coefficients& coefficients = {}) const;
  // A pass over the first few elements alone. Returns how many, or 0 if a whole pass is cheap.
  int64_t sample(const Table& table, States& states);

  // The problem's `per_result` arrays.
  bool has(int array) const { return problem_.per_result[array].present(); }
  void write(int array, const double* values, Type type = Type::kF64) const;
  double* read(int array);  // Zeros if it is absent.

  // Fills one of the problem's `per_element` arrays, unless it is absent.
  void map(int output, const Table& table, const Coefficients& coefficients) const;
  // Both of them, in one read of the inputs.
  void map_both(const Table& table, const Coefficients& first, const Coefficients& second) const;

  // An array whose contents are unset. Like states, it has room for whole vectors.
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
  // Results from `first` of `whole` on, read as `type`: as many of those before `last` as form a
  // group.
  Passes(const Passes& whole, int64_t first, int64_t last, Type type);

  Pass pass(const Table& table, const Coefficients& coefficients, int output) const;
  void redo_doubtful_sums(States states, const Kernels& kernels, bool overflowed,
                          const Table& table, const Coefficients& coefficients) const;
  void move_results(int array, char* values, Type type, bool write) const;

  const Problem& problem_;
  const ReducePlan& plan_;
  Group group_;
  double parameter_;
  int64_t leaves_;  // How many a pass takes.
  bool parallel_;   // Whether threads share out those leaves.
  memory::Scratch scratch_;
};

// What the Passes of a problem will have as their `count` and `input_type`.
int64_t count_of(const Problem& problem);
Type input_type_of(const Problem& problem);

// Plans the problem, and calls `body` for each group of its results, on any thread. All its passes
// give their descriptions `parameter`.
void for_each_group(const Problem& problem, double parameter,
                    detail::FunctionRef<void(Passes&)> body);
inline void for_each_group(const Problem& problem, detail::FunctionRef<void(Passes&)> body) {
  for_each_group(problem, 0, body);
}

// The whole of a reduction that takes one pass, and whose description has a `project`. Where it
// can, the kernel stores the results itself.
void write_projected(const Problem& problem, const Table& table, Projection projection = {},
                     double parameter = 0, SettledBy settled_by = SettledBy::kNothing);

// The whole of a reduction over one element, as the map that it then is.
void write_mapped(const Problem& problem, const Table& table);

}  // namespace mylib::reduce
