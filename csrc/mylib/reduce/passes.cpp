#include "mylib/reduce/passes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/parallel/parallel.h"
#include "mylib/reduce/pass.h"
#include "mylib/reduce/types.h"

namespace mylib::reduce {
namespace {

// Kernels `across` read a coefficient for each column: those of folded rows, and of padding, too.
void repeat_coefficients(Pass& pass, memory::Scratch& scratch) {
  const int64_t width = std::max(pass.columns(), kMinDense);
  if (pass.plan.along || width == pass.results) return;
  for (const double*& each : pass.coefficients) {
    if (each == nullptr) continue;
    auto* repeated = scratch.take<double>(width);
    for (int64_t i = 0; i < width; ++i)
      repeated[i] = i < pass.results ? each[i] : repeated[i - pass.results];
    each = repeated;
  }
}

// Several maps take each leaf in turn, while it is in cache.
template <size_t N>
void run_maps(std::array<Pass, N> maps, bool parallel) {
  const ReducePlan& plan = maps[0].plan;
  if (plan.leaves == 0) return;
  memory::Scratch scratch;
  for (Pass& map : maps) repeat_coefficients(map, scratch);
  parallel_for(0, plan.leaves, parallel ? leaf_grain(maps[0]) : plan.leaves,
               [&](int64_t first, int64_t last) {
                 for (int64_t leaf = first; leaf < last; ++leaf) {
                   for (const Pass& map : maps) feed_for(plan)(map, plan.leaf(leaf), {});
                 }
               });
}

}  // namespace

Passes::Passes(const Problem& problem, const ReducePlan& plan, const Offsets& origin,
               int64_t results, bool parallel)
    : size(results),
      count(plan.count),
      result_type(result_type_of(problem)),
      input_type(common_type(problem, result_type)),
      problem_(problem),
      plan_(plan),
      origin_(origin),
      leaves_(plan.leaves),
      parallel_(parallel) {}

Passes::Passes(const Passes& whole, int64_t first, int64_t last, Type type)
    : Passes(whole.problem_, whole.plan_, whole.origin_, last - first, whole.parallel_) {
  loop::advance(origin_, plan_.kept[0], first);
  input_type = type;
  leaves_ = whole.leaves_;
}

double* Passes::array() { return scratch_.take<double>(size); }

Pass Passes::pass(const Table& table, const Coefficients& coefficients, int output) const {
  const Type wanted = output == Pass::kNoOutput
                          ? input_type
                          : map_type(input_type, problem_.per_element[output].type);
  const Type type = kernel_type(table, wanted, result_type);
  return {problem_, plan_, table[index_of(type)], type, origin_, size, coefficients, output};
}

States Passes::reduce(const Table& table, const Coefficients& coefficients) {
  Pass reduction = pass(table, coefficients, Pass::kNoOutput);
  const Kernels& kernels = reduction.kernels;
  States states = take_states(scratch_, kernels, reduction.columns());
  if (leaves_ == 0) {
    kernels.clear(states, size);
  } else {
    memory::Scratch scratch;
    repeat_coefficients(reduction, scratch);
    if (parallel_ && leaves_ > leaf_grain(reduction)) {
      reduce_leaves_in_parallel(reduction, states, leaves_);
    } else {
      reduce_leaves(reduction, states, 0, leaves_);
    }
    if (plan_.fold > 1) unfold(reduction, states);
  }
  if (!is_floating(states.type) && is_floating(result_type)) {
    for (int slot = 0; slot < kernels.slots; ++slot) {
      std::transform(states[slot], states[slot] + size, states[slot],
                     [](double bits) { return static_cast<double>(std::bit_cast<int64_t>(bits)); });
    }
    states.type = Type::kF64;
  }
  if (kernels.may_overflow) redo_doubtful_sums(states, kernels.slots, table, coefficients);
  return states;
}

// Sums of bfloat16 from float32 lanes stand if they are finite, and far above what underflow can
// have taken from them. The others are redone by the float32 kernels, whose lanes are float64.
void Passes::redo_doubtful_sums(States states, int slots, const Table& table,
                                const Coefficients& coefficients) const {
  // An element loses at most 2^-149, so a sum with this much for each has 29 good bits.
  constexpr double kLeastPerElement = 0x1p-120;

  Passes wide(*this, 0, size, Type::kF32);
  double* doubtful = wide.filled(0);
  const double least = static_cast<double>(count) * kLeastPerElement;
  for (int slot = 0; slot < slots; ++slot) {
    for (int64_t i = 0; i < size; ++i) {
      const double magnitude = std::abs(states[slot][i]);
      doubtful[i] += least <= magnitude && magnitude < HUGE_VAL ? 0 : 1;
    }
  }
  wide.redo(doubtful, states, table, coefficients);
}

void Passes::redo(const double* wanted, States states, const Table& table,
                  const Coefficients& coefficients) const {
  // Going through unwanted results costs less than starting another pass, if they have no more than
  // this many elements along rows, or are no more than this many columns.
  constexpr int64_t kGapElements = 1024;
  constexpr int64_t kGapColumns = 64;

  const int64_t gap = plan_.along ? kGapElements / std::max<int64_t>(count, 1) : kGapColumns;
  for (int64_t first = 0; first < size; ++first) {
    if (wanted[first] == 0) continue;
    int64_t last = first + 1;
    for (int64_t i = last; i < size && i <= last + gap; ++i) last = wanted[i] != 0 ? i + 1 : last;
    Passes part(*this, first, last, input_type);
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
  return leaf.size0 * leaf.size1;
}

void Passes::write(int array, const double* values, Type type) const {
  // The buffer is only read.
  char* bytes = reinterpret_cast<char*>(const_cast<double*>(values));
  copy::from_buffer(view_of(array), {bytes, type == Type::kU64 ? Type::kI64 : type, size},
                    {size, 1, 1});
}

double* Passes::read(int which) {
  if (!has(which)) return filled(0);
  double* values = array();
  copy::to_buffer({reinterpret_cast<char*>(values), Type::kF64, size}, view_of(which),
                  {size, 1, 1});
  return values;
}

copy::View Passes::view_of(int array) const {
  const size_t operand = kPerResult + array;
  return {problem_.per_result[array].data + origin_[operand],
          problem_.per_result[array].type,
          {plan_.kept[0].stride[operand]}};
}

void Passes::map(int output, const Table& table, const Coefficients& coefficients) const {
  // A map multiplies a half type by up to two coefficients. Within this factor of 1, their product
  // stays far inside the range of its float32 lanes.
  constexpr double kModerate = 0x1p40;

  if (!problem_.per_element[output].present) return;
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
    run_maps(std::array{part.pass(table, coefficients_from(coefficients, first), output)},
             parallel_);
  }
}

void Passes::map_both(const Table& table, const Coefficients& first,
                      const Coefficients& second) const {
  if (problem_.per_element[0].present && problem_.per_element[1].present) {
    const std::array both{pass(table, first, 0), pass(table, second, 1)};
    if (!both[0].kernels.may_overflow && !both[1].kernels.may_overflow)
      return run_maps(both, parallel_);
  }
  map(0, table, first);
  map(1, table, second);
}

}  // namespace mylib::reduce
