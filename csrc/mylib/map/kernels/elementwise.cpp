// Arithmetic on each pair of elements, and the choice of one of them by a mask.
#include "mylib/map/kernels/batch.h"
#include "mylib/map/map.h"
#include "mylib/map/pieces.h"
#include "mylib/simd/masks.h"

namespace mylib::map {
namespace {

void for_each_piece_of(const Problem& problem, auto body) {
  const auto as_it_is = [](Type type) { return type; };
  any_piece({&problem, 1}, as_it_is, problem.inputs[0].type, [&](const Piece& piece) {
    body(piece);
    return false;
  });
}

template <class T>
__attribute__((noinline)) void combine_piece(const Piece& piece, auto operation) {
  using V = OwnLanes<T>;
  any_batch<T, 2, T>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
#pragma GCC unroll 2
    for (int64_t at = 0; at < kBatch * int64_t{sizeof(T)}; at += kLanesOf<V> * sizeof(T)) {
      store_as<T>(batch.out + at,
                  operation(load_as<V, T>(batch.in[0] + at), load_as<V, T>(batch.in[1] + at)));
    }
    return false;
  });
}

template <class T>
void combine_as(const Piece& piece, Arithmetic arithmetic) {
  using V = OwnLanes<T>;
  const auto with = [&](auto operation) { combine_piece<T>(piece, operation); };
  switch (arithmetic) {
    case Arithmetic::kAdd:
      return with([](V a, V b) MYLIB_LAMBDA { return a + b; });
    case Arithmetic::kSubtract:
      return with([](V a, V b) MYLIB_LAMBDA { return a - b; });
    case Arithmetic::kMultiply:
      return with([](V a, V b) MYLIB_LAMBDA { return a * b; });
    case Arithmetic::kDivide:
      return with([](V a, V b) MYLIB_LAMBDA { return a / b; });
    case Arithmetic::kMinimum:
      return with([](V a, V b) MYLIB_LAMBDA { return ((b < a) | (b != b)) != 0 ? b : a; });
    case Arithmetic::kMaximum:
      return with([](V a, V b) MYLIB_LAMBDA { return ((a < b) | (b != b)) != 0 ? b : a; });
  }
}

void combine_elements(const Problem& problem, Arithmetic arithmetic) {
  for_each_piece_of(problem, [&](const Piece& piece) {
    with_type(FloatTypes(), piece.type, [&]<class T>() { combine_as<T>(piece, arithmetic); });
  });
}

// Elements are moved as the unsigned integers of their size.
template <class T>
void choose_as(const Piece& piece) {
  using V = Vec<T>;
  const bool in_place = piece.out == piece.in[1];
  any_batch<T, 3, T>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
    if (in_place && batch.count == kBatch) {
      Vec<uint8_t> any{};
      for (int64_t at = 0; at < kBatch; at += kVectorBytes)
        any |= load<Vec<uint8_t>>(batch.in[2] + at);
      if (!has_any_bit(any)) return false;
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < kBatch; i += kLanesOf<V>) {
      const int64_t at = i * sizeof(T);
      const V first = load<V>(batch.in[0] + at);
      const V second = load<V>(batch.in[1] + at);
      store(batch.out + at, load_as<V, uint8_t>(batch.in[2] + i) != 0 ? first : second);
    }
    return false;
  });
}

void choose_elements(const Problem& problem) {
  for_each_piece_of(problem, [](const Piece& piece) {
    if (size_of(piece.type) == 1) choose_as<uint8_t>(piece);
    if (size_of(piece.type) == 2) choose_as<uint16_t>(piece);
    if (size_of(piece.type) == 4) choose_as<uint32_t>(piece);
    if (size_of(piece.type) == 8) choose_as<uint64_t>(piece);
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(combine) = combine_elements;
MYLIB_DEFINE_PER_ISA(choose) = choose_elements;

}  // namespace mylib::map
