#pragma once

#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "mylib/copy/kernels/convert.h"
#include "mylib/reduce/reduce.h"

namespace mylib::testing {

using Sizes = std::vector<int64_t>;
using Reduction = std::function<void(const reduce::Problem&)>;

// Dense inputs of one type, and float64 results.
struct Problem {
  Sizes sizes;
  Sizes strides;
  Sizes result_sizes;
  Sizes result_strides;
  std::vector<float> values;
  std::vector<char> a;
  std::vector<char> b;
  std::vector<double> results;
  reduce::Problem call;

  // The values are whole numbers below 100, over `divisor`. The second input is the first,
  // reversed.
  Problem(Sizes shape, DimSet reduced, Type type, float divisor = 1)
      : sizes(std::move(shape)),
        strides(sizes.size()),
        result_sizes(sizes),
        result_strides(sizes.size()) {
    int64_t count = 1;
    int64_t kept = 1;
    for (size_t d = sizes.size(); d-- > 0;) {
      strides[d] = std::exchange(count, count * sizes[d]);
      if (contains(reduced, d)) result_sizes[d] = 1;
      if (!contains(reduced, d)) result_strides[d] = std::exchange(kept, kept * sizes[d]);
    }
    std::minstd_rand random(count);
    values.resize(count);
    for (float& value : values) value = static_cast<float>(random() % 100) / divisor;
    a = stored(values, type);
    b = stored({values.rbegin(), values.rend()}, type);
    results.resize(kept);
    call.sizes = sizes;
    call.reduced = reduced;
    call.inputs[0] = {a.data(), type, sizes, strides};
    call.per_result[0] = results_in(results);
  }

  static std::vector<char> stored(const std::vector<float>& floats, Type type) {
    std::vector<char> bytes(floats.size() * size_of(type));
    if (bytes.empty()) return bytes;
    copy::convert(bytes.data(), type, reinterpret_cast<const char*>(floats.data()), Type::kF32,
                  std::ssize(floats));
    return bytes;
  }

  const std::vector<double>& run(const Reduction& reduction, int inputs) {
    call.inputs[1] = inputs > 1 ? Array(b.data(), call.inputs[0].type, sizes, strides) : Array();
    reduction(call);
    return results;
  }

  template <class T>
  Array results_in(std::vector<T>& memory) const {
    return {reinterpret_cast<char*>(memory.data()), type_of<T>(), result_sizes, result_strides};
  }

  // Of the first input, with results of another type.
  template <class T>
  std::vector<T> run_as(const Reduction& reduction) const {
    std::vector<T> memory(results.size());
    reduce::Problem other = call;
    other.per_result[0] = results_in(memory);
    reduction(other);
    return memory;
  }

  template <class Step>
  std::vector<double> by_plain_loop(Step step) const {
    std::vector<double> expected(results.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      int64_t at = 0;
      for (size_t d = 0; d < sizes.size(); ++d) at += i / strides[d] % sizes[d] * result_strides[d];
      expected[at] = step(expected[at], values[i], values[values.size() - 1 - i]);
    }
    return expected;
  }
};

}  // namespace mylib::testing
