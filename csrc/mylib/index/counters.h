// What counts are written against.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/loop/array.h"
#include "mylib/map/kernels/piece.h"

namespace mylib::index {

// One task's sets of counters, which may be the same. Elements should take them in turn: a common
// value would otherwise wait for its own last increment.
using Counters = std::array<int64_t*, 4>;

// Calls `body` for dense pieces that cover the array, and puts what it has counted in `counts`,
// which must be zeros.
void count_pieces(const Array& input, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const map::Piece&, Counters)> body);

}  // namespace mylib::index
