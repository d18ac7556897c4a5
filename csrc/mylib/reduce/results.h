// A group of results as a recipe sees it: chooses the kernels for each pass, and redoes what needs
// it.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/reduce/pass.h"

namespace mylib::drivers {

// The one type that holds every input exactly, or as float64 does.
inline Type common_type(const ReduceCall& call, Type result) {
  const auto is_bool = [](const Array& in) { return !in.present || in.type == Type::kBool; };
  if (std::ranges::all_of(call.inputs, is_bool)) return Type::kBool;
  const auto plain = [](Type type) { return type == Type::kBool ? Type::kU8 : type; };
  const auto all = [&](auto holds) {
    return std::ranges::all_of(
        call.inputs, [&](const Array& in) { return !in.present || holds(plain(in.type)); });
  };
  const Type first = plain(call.inputs[0].type);
  const bool same = all([&](Type type) { return type == first; });
  const bool exact = !is_floating(result) && all([](Type type) { return !is_floating(type); });
  if (same && (exact || is_floating(first) || size_of(first) == 1)) return first;
  if (exact) return Type::kI64;
  return all(fits_float) ? Type::kF32 : Type::kF64;
}

class Results final : public kernels::Group {
  using Params = kernels::Params;
  using States = kernels::States;
  using Table = kernels::Table;

 public:
  Results(const ReduceCall& call, const ReducePlan& plan, bool parallel)
      : call_(call), plan_(plan), parallel_(parallel) {
    count = plan.count;
    options = call.options;
    result_type = (call.per_element[0].present   ? call.per_element[0]
                   : call.per_element[1].present ? call.per_element[1]
                                                 : call.per_result[0])
                      .type;
    input_type = common_type(call, result_type);
  }

  void run(kernels::Recipe recipe, const Offsets& origin, int64_t results) {
    Scratch scratch;
    scratch_ = &scratch;
    origin_ = origin;
    size = results;
    recipe(*this);
    scratch_ = nullptr;
  }

  double* array() override { return scratch_->take<double>(size); }

  States reduce(const Table& table, const Params& params) override {
    return pass(*scratch_, sweep(table, input_type, params, 0, size), table, plan_.leaves);
  }

  void redo(const double* wanted, States states, const Table& table,
            const Params& params) override {
    redo(wanted, 0, size, states, table, input_type, params, plan_.leaves);
  }

  int64_t sample(const Table& table, States& states) override {
    if (plan_.leaves < 16 || count < 1024) return 0;
    const Leaf leaf = plan_.leaf(0);
    states = pass(*scratch_, sweep(table, input_type, {}, 0, size), table, 1);
    return leaf.size0 * leaf.size1;
  }

  bool has(int array) const override { return call_.per_result[array].present; }

  void write(int array, const double* values, Type type) override {
    // The buffer is only read.
    char* bytes = reinterpret_cast<char*>(const_cast<double*>(values));
    copy::from_buffer(per_result(array), {bytes, type == Type::kU64 ? Type::kI64 : type, size},
                      {size, 1, 1});
  }

  double* read(int which) override {
    if (!has(which)) return filled(0);
    double* values = array();
    copy::to_buffer({reinterpret_cast<char*>(values), Type::kF64, size}, per_result(which),
                    {size, 1, 1});
    return values;
  }

  void map(int output, const Table& table, const Params& params) override {
    if (!call_.per_element[output].present) return;
    const Type type = map_type(output);
    const auto in_range = [&](int64_t i) {
      return std::ranges::all_of(params, [&](const double* param) {
        const double magnitude = param == nullptr ? 0 : std::abs(param[i]);
        return magnitude == 0 || (0x1p-40 < magnitude && magnitude < 0x1p40);
      });
    };
    if (!table[index_of(type)].may_overflow)
      return sweep(table, type, params, 0, size).map(output, parallel_);
    for (int64_t first = 0, last = 0; first < size; first = last) {
      const bool narrow = in_range(first);
      while (last < size && in_range(last) == narrow) ++last;
      sweep(table, narrow ? type : Type::kF32, params, first, last).map(output, parallel_);
    }
  }

  void map_both(const Table& table, const Params& first, const Params& second) override {
    const auto is_plain = [&](int output) {
      return call_.per_element[output].present && !table[index_of(map_type(output))].may_overflow;
    };
    if (is_plain(0) && is_plain(1)) {
      const Sweep next = sweep(table, map_type(1), second, 0, size);
      return sweep(table, map_type(0), first, 0, size).map(0, parallel_, &next);
    }
    map(0, table, first);
    map(1, table, second);
  }

 private:
  // A wider output must not be rounded to the inputs' type on its way.
  Type map_type(int output) const {
    const Type wanted = call_.per_element[output].type;
    if (wanted == input_type) return wanted;
    return wanted == Type::kF64 || input_type == Type::kF64 ? Type::kF64 : Type::kF32;
  }

  copy::View per_result(int array) const {
    const size_t operand = kPerResult + array;
    return {call_.per_result[array].data + origin_[operand],
            call_.per_result[array].type,
            {plan_.kept[0].stride[operand], 0}};
  }

  // Over results [first, last), with the kernels for `type`, or those of a type that holds it.
  Sweep sweep(const Table& table, Type type, Params params, int64_t first, int64_t last) const {
    if (type == Type::kBool && table[index_of(type)].inputs == 0) type = Type::kU8;
    if (table[index_of(type)].inputs == 0) {
      type = !is_floating(type) && !is_floating(result_type) ? Type::kI64 : Type::kF32;
    }
    Offsets origin = origin_;
    loop::advance(origin, plan_.kept[0], first);
    for (const double*& param : params) param = param == nullptr ? nullptr : param + first;
    return {call_, plan_, table[index_of(type)], type, origin, last - first, params, first};
  }

  States pass(Scratch& scratch, const Sweep& sweep, const Table& table, int64_t leaves) {
    States states = take_states(scratch, sweep.kernels, sweep.results);
    sweep.reduce(states, leaves, parallel_);
    if (!is_floating(states.type) && is_floating(result_type)) {
      for (int slot = 0; slot < sweep.kernels.slots; ++slot) {
        std::transform(states[slot], states[slot] + sweep.results, states[slot], [](double bits) {
          return static_cast<double>(std::bit_cast<int64_t>(bits));
        });
      }
      states.type = Type::kF64;
    }
    if (sweep.kernels.may_overflow) redo_wide(sweep, states, table, leaves);
    return states;
  }

  // Sums from float32 lanes stand if they are finite, and far above what underflow can have taken.
  void redo_wide(const Sweep& narrow, States states, const Table& table, int64_t leaves) {
    Scratch scratch;
    auto* doubtful = scratch.take<double>(size);
    const double least = static_cast<double>(count) * 0x1p-120;
    std::fill_n(doubtful + narrow.first, narrow.results, 0.0);
    for (int slot = 0; slot < narrow.kernels.slots; ++slot) {
      for (int64_t i = 0; i < narrow.results; ++i) {
        const double magnitude = std::abs(states[slot][i]);
        doubtful[narrow.first + i] += least <= magnitude && magnitude < HUGE_VAL ? 0 : 1;
      }
    }
    Params params = narrow.params;
    for (const double*& param : params) param = param == nullptr ? nullptr : param - narrow.first;
    redo(doubtful, narrow.first, narrow.first + narrow.results, states, table, Type::kF32, params,
         leaves);
  }

  // `states` starts at result `begin`; the other arrays start at result 0.
  void redo(const double* wanted, int64_t begin, int64_t end, States states, const Table& table,
            Type type, const Params& params, int64_t leaves) {
    // Going through a short gap costs less than starting another sweep.
    const int64_t gap = plan_.along ? 1024 / std::max<int64_t>(count, 1) : 64;
    for (int64_t first = begin; first < end; ++first) {
      if (wanted[first] == 0) continue;
      int64_t last = first + 1;
      for (int64_t i = last; i < end && i <= last + gap; ++i) last = wanted[i] != 0 ? i + 1 : last;
      Scratch scratch;
      const Sweep part = sweep(table, type, params, first, last);
      const States fresh = pass(scratch, part, table, leaves);
      for (int slot = 0; slot < part.kernels.slots; ++slot) {
        double* old = states[slot] + (first - begin);
        for (int64_t i = 0; i < last - first; ++i)
          old[i] = wanted[first + i] != 0 ? fresh[slot][i] : old[i];
      }
      first = last - 1;
    }
  }

  const ReduceCall& call_;
  const ReducePlan& plan_;
  bool parallel_;
  Scratch* scratch_ = nullptr;
  Offsets origin_{};
};

}  // namespace mylib::drivers
