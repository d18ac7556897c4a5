#include "mylib/reduce/passes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/parallel.h"
#include "mylib/reduce/overflow.h"
#include "mylib/reduce/pass.h"
#include "mylib/reduce/types.h"

namespace mylib::reduce {
namespace {

// The results of `whole` from `first` on and before `last`: whole planes, or a part of one.
Group subgroup(const ReducePlan& plan, const Group& whole, int64_t first, int64_t last) {
  const int64_t plane = first < whole.width ? 0 : first / whole.width;
  const int64_t column = first - (plane * whole.width);
  Group part = plan.part_of(whole, plane, column);
  part.width = std::min(whole.width - column, last - first);
  part.planes = column == 0 && last - first > whole.width ? (last - first) / whole.width : 1;
  return part;
}

// Integers that have become floating states go on as float64 would.
const Kernels& kernels_for(States states, const Table& table, Type input) {
  const Kernels& own = table[index_of(input)];
  return own.state == states.type ? own : table[index_of(Type::kF64)];
}

// Several maps take each leaf in turn, while it is in cache.
template <size_t N>
void run_maps(const std::array<Pass, N>& maps, bool parallel) {
  const ReducePlan& plan = maps[0].plan;
  if (plan.leaves == 0) return;
  parallel_for(0, plan.leaves, parallel ? work_of(maps[0]) : detail::Work(0),
               [&](int64_t first, int64_t last) {
                 // The last leaf of a row has a size of its own.
                 if (N == 1 && last - first > 2 && are_alike(maps[0], first, last - 1)) {
                   feed_alike(maps[0], first, last - 1, {});
                   first = last - 1;
                 }
                 for (int64_t leaf = first; leaf < last; ++leaf) {
                   for (const Pass& map : maps) feed(map, leaf, {});
                 }
               });
}

}  // namespace

int64_t count_of(const Problem& problem) { return count_in(problem.sizes, problem.reduced); }

Type input_type_of(const Problem& problem) { return common_type(problem, result_type_of(problem)); }

Passes::Passes(const Problem& problem, const ReducePlan& plan, const Group& group, double parameter,
               bool parallel)
    : size(group.size()),
      count(plan.count * plan.repeats),
      result_type(result_type_of(problem)),
      input_type(common_type(problem, result_type)),
      problem_(problem),
      plan_(plan),
      group_(group),
      parameter_(parameter),
      leaves_(plan.leaves),
      parallel_(parallel) {}

Passes::Passes(const Passes& whole, int64_t first, int64_t last, Type type)
    : Passes(whole.problem_, whole.plan_, subgroup(whole.plan_, whole.group_, first, last),
             whole.parameter_, whole.parallel_) {
  input_type = type;
  leaves_ = whole.leaves_;
}

double* Passes::array() { return scratch_.take<double>(size + kMinDense); }

Pass Passes::pass(const Table& table, const Coefficients& coefficients, int output) const {
  const Type wanted = output == Pass::kNoOutput
                          ? input_type
                          : map_type(input_type, problem_.per_element[output].type);
  const Type type = kernel_type(table, wanted, result_type);
  return {problem_, plan_, table[index_of(type)], type, group_, coefficients, parameter_, output};
}

States Passes::reduce(const Table& table, const Coefficients& coefficients) {
  Pass reduction = pass(table, coefficients, Pass::kNoOutput);
  EarlyEnd end{settled_by};
  if (settled_by != SettledBy::kNothing) reduction.early_end = &end;
  const Kernels& kernels = reduction.kernels;
  States states = take_states(scratch_, kernels, size);
  bool overflowed = false;
  if (leaves_ == 0) {
    kernels.clear(states, size);
  } else if (parallel_ && leaves_ > 1 && detail::workers_for(work_of(reduction)) > 1) {
    overflowed = reduce_leaves_in_parallel(reduction, states, leaves_);
  } else {
    const OverflowWatch watch(kernels.may_overflow);
    reduce_leaves(reduction, states, 0, leaves_);
    overflowed = watch.has_seen_one();
  }
  if (!is_floating(states.type) && is_floating(result_type)) {
    for (int slot = 0; slot < kernels.slots; ++slot) {
      std::transform(states[slot], states[slot] + size, states[slot],
                     [](double bits) { return static_cast<double>(std::bit_cast<int64_t>(bits)); });
    }
    states.type = Type::kF64;
  }
  // After that conversion, since so many repeats could overflow an integer.
  if (plan_.repeats > 1 && !kernels.exact)
    repeat_states(kernels_for(states, table, reduction.type), states, size, plan_.repeats);
  if (kernels.may_overflow) redo_doubtful_sums(states, kernels, overflowed, table, coefficients);
  return states;
}

States Passes::project(const Table& table, Projection projection) {
  States states = reduce(table);
  const Kernels& kernels = kernels_for(states, table, kernel_type(table, input_type, result_type));
  kernels.project(states, size, projection, parameter_);
  return states;
}

// Sums of bfloat16 from float32 lanes stand if none has overflowed, and they are far above what
// underflow can have taken from them. The others are redone by the float32 kernels, whose lanes are
// float64.
void Passes::redo_doubtful_sums(States states, const Kernels& kernels, bool overflowed,
                                const Table& table, const Coefficients& coefficients) const {
  if (!overflowed && !kernels.may_underflow) return;
  Passes wide(*this, 0, size, Type::kF32);
  double* doubtful = wide.array();
  const auto find_doubts = [&](const double* witnesses) {
    if (!kernels.find_doubts(states, size, least_trusted_sum(kernels, count), witnesses, doubtful))
      return false;
    for (int slot = 0; slot < kernels.slots && !overflowed; ++slot) {
      for (int64_t i = 0; i < size; ++i) {
        const double sum = states[slot][i];
        if (std::isnan(sum) || (std::isinf(sum) && kernels.slots == 1)) doubtful[i] = 0;
      }
    }
    return std::any_of(doubtful, doubtful + size, [](double mark) { return mark != 0; });
  };
  if (!find_doubts(nullptr)) return;
  // Zeros are common, and quicker to confirm than to redo.
  if (kernels.witness != nullptr &&
      !find_doubts(Passes(*this, 0, size, input_type).reduce(*kernels.witness)[0]))
    return;
  wide.redo(doubtful, states, table, coefficients);
}

void Passes::redo(const double* wanted, States states, const Table& table,
                  const Coefficients& coefficients) const {
  // Going through unwanted results costs less than starting another pass, if they have no more than
  // this many elements along rows, or are no more than this many columns.
  constexpr int64_t kGapElements = 1024;
  constexpr int64_t kGapColumns = 64;

  const int64_t gap =
      plan_.walk == Walk::kAlong ? kGapElements / std::max<int64_t>(plan_.count, 1) : kGapColumns;
  for (int64_t first = 0; first < size; ++first) {
    if (wanted[first] == 0) continue;
    int64_t last = first + 1;
    for (int64_t i = last; i < size && i <= last + gap; ++i) last = wanted[i] != 0 ? i + 1 : last;
    Passes part(*this, first, last, input_type);
    last = first + part.size;
    const States fresh = part.reduce(table, coefficients_from(coefficients, first));
    const int slots = table[index_of(kernel_type(table, input_type, result_type))].slots;
    for (int slot = 0; slot < slots; ++slot) {
      for (int64_t i = first; i < last; ++i)
        states[slot][i] = wanted[i] != 0 ? fresh[slot][i - first] : states[slot][i];
    }
    first = last - 1;
  }
}

int64_t Passes::sample(const Table& table, States& states) {
  // The sample is the first leaf. It must be a small part of the whole, and the whole no trifle.
  constexpr int64_t kLeastLeaves = 16;
  constexpr int64_t kLeastElements = 1024;

  if (plan_.leaves < kLeastLeaves || count < kLeastElements) return 0;
  leaves_ = 1;
  states = reduce(table);
  leaves_ = plan_.leaves;
  const Leaf leaf = plan_.leaf(0);
  return leaf.size0 * leaf.size1 * plan_.repeats;
}

void Passes::write(int array, const double* values, Type type) const {
  // The buffer is only read.
  char* bytes = reinterpret_cast<char*>(const_cast<double*>(values));
  move_results(array, bytes, type == Type::kU64 ? Type::kI64 : type, true);
}

double* Passes::read(int which) {
  if (!has(which)) return filled(0);
  double* values = array();
  move_results(which, reinterpret_cast<char*>(values), Type::kF64, false);
  return values;
}

void Passes::move_results(int array, char* values, Type type, bool write) const {
  const Array& results = problem_.per_result[array];
  const loop::Dims<kMaxOutputs>& placed = plan_.placed;
  const auto move = [&](const loop::Offsets<kMaxOutputs>& at, int64_t width, int64_t height) {
    const copy::View view{
        results.data + at[array], results.type, {placed[0].stride[array], placed[1].stride[array]}};
    const copy::Buffer buffer{values, type, width};
    write ? copy::from_buffer(view, buffer, {width, height, 1})
          : copy::to_buffer(buffer, view, {width, height, 1});
    values += width * height * size_of(type);
  };
  if (placed[1].size == 1) return move(loop::locate(placed, 0, group_.index), size, 1);
  loop::for_each_tile(placed, group_.index, group_.index + size, move);
}

void Passes::map(int output, const Table& table, const Coefficients& coefficients) const {
  // A map multiplies a half type by up to two coefficients. Within this factor of 1, their product
  // stays far inside the range of its float32 lanes.
  constexpr double kModerate = 0x1p40;

  if (!problem_.per_element[output].present()) return;
  const Pass whole = pass(table, coefficients, output);
  if (!whole.kernels.may_overflow) return run_maps(std::array{whole}, parallel_);
  const auto is_moderate = [&](int64_t i) {
    return std::ranges::all_of(coefficients, [&](const double* each) {
      const double magnitude = each == nullptr ? 0 : std::abs(each[i]);
      return magnitude == 0 || (1 / kModerate < magnitude && magnitude < kModerate);
    });
  };
  for (int64_t first = 0, last = 0; first < size; first = last) {
    const bool moderate = is_moderate(first);
    while (last < size && is_moderate(last) == moderate) ++last;
    const Passes part(*this, first, last, moderate ? input_type : Type::kF32);
    last = first + part.size;
    run_maps(std::array{part.pass(table, coefficients_from(coefficients, first), output)},
             parallel_);
  }
}

void Passes::map_both(const Table& table, const Coefficients& first,
                      const Coefficients& second) const {
  if (problem_.per_element[0].present() && problem_.per_element[1].present()) {
    const std::array both{pass(table, first, 0), pass(table, second, 1)};
    if (!both[0].kernels.may_overflow && !both[1].kernels.may_overflow)
      return run_maps(both, parallel_);
  }
  map(0, table, first);
  map(1, table, second);
}

}  // namespace mylib::reduce
