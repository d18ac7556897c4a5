// What checks are written against: whole arrays are cut into dense pieces, whatever their layouts.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/map/kernels/piece.h"
#include "mylib/map/map.h"

namespace mylib::map {

// Calls `body` for pieces that cover all the problems, in one parallel region, until it returns
// true. Returns whether it did. The inputs are read as read_as(the type of the first).
// An output is of bools.
bool any_piece(std::span<const Problem> problems, detail::FunctionRef<Type(Type)> read_as,
               detail::FunctionRef<bool(const Piece&)> body);

}  // namespace mylib::map
