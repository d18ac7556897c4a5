// What counts are written against.
#pragma once

#include "mylib/base/counters.h"
#include "mylib/base/function_ref.h"
#include "mylib/loop/array.h"
#include "mylib/map/kernels/piece.h"

namespace mylib::index {

using detail::Counters;

// Calls `body` for dense pieces that cover the array, and puts what it has counted in `counts`,
// which must be zeros.
void count_pieces(const Array& input, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const map::Piece&, Counters)> body);

}  // namespace mylib::index
