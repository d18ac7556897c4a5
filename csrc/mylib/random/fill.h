// Walks an array in the order of its memory, a batch at a time, on as many threads as pay.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/random/kernels/kernels.h"
#include "mylib/random/random.h"

namespace mylib::random {

// A distribution, as the walk sees it.
struct Source {
  Type type;  // Of the values that it makes, which are converted to the array's.
  int words;  // That a value takes.
  // Of a value beyond skipping it, in the elements that a sum reads meanwhile. At least 1.
  double cost;
  // Gets the batch with its words, and its part of the array of parameters if there is one. All
  // kBatch of those may be read.
  detail::FunctionRef<void(const Batch& batch, const char* parameters)> transform;
};

// The parameters broadcast to the array. They arrive as float64 if they are, and else as float32.
void fill(const Array& to, const Source& source, Generator& generator,
          const Array& parameters = {});

// The same for a distribution whose values do not each take the same number of words.
struct UnevenSource {
  using Make = void(Generator& generator, char* values, int64_t count, const char* parameters);

  Type type;
  double cost;
  detail::FunctionRef<Make> make;
  detail::FunctionRef<void(Generator& generator, int64_t count)> skip;
};
void fill(const Array& to, const UnevenSource& source, Generator& generator,
          const Array& parameters = {});

// The floating type that values of this one are computed in.
constexpr Type wide_type(Type type) { return type == Type::kF64 ? type : Type::kF32; }

}  // namespace mylib::random
