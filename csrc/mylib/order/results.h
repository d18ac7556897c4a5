// Writing what was found.
#pragma once

#include "mylib/order/picks.h"

namespace mylib::order {

// Where a problem's results go. Either pointer may be null.
struct Output {
  char* values;
  Type type;
  int64_t* indices;
  int64_t step;  // Between those of one row, in elements.

  explicit Output(const Problem& problem)
      : values(problem.values.data),
        type(problem.values.type),
        indices(reinterpret_cast<int64_t*>(problem.indices.data)),
        step(problem.axis == Problem::kNoAxis ? 0 : problem.results().strides[problem.axis]) {}
};

// The elements of a band's rows that were picked, and their indices.
void write_elements(const Rows& rows, const Output& output, const Band& band, const Picks& picks,
                    int64_t targets);

// The same for one row, at the offsets that for_each_row gives.
void write_row(const Rows& rows, const Output& output, int64_t from, int64_t to,
               std::span<const int64_t> places);

}  // namespace mylib::order
