// What checks and counts are written against. They need no order among the elements, and so no
// tree: a whole array is cut into dense pieces, whatever its layout.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/reduce/kernels/piece.h"
#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// Calls `body` for pieces that cover all the problems, in one parallel region, until it returns
// true. Returns whether it did. The inputs are read as read_as(the type of the first).
bool any_piece(std::span<const Problem> problems, detail::FunctionRef<Type(Type)> read_as,
               detail::FunctionRef<bool(const Piece&)> body);

// One task's sets of counters, which may be the same. Elements should take them in turn: a common
// value would otherwise wait for its own last increment.
using Counters = std::array<int64_t*, 4>;

// Calls `body` for pieces that cover the problem, and puts what it has counted in `counts`, which
// must be zeros.
void count_pieces(const Problem& problem, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const Piece&, Counters)> body);

// The kernel of add_by_label.
MYLIB_DECLARE_PER_ISA(add_labelled_rows, void(const LabelledRows&));

}  // namespace mylib::reduce
