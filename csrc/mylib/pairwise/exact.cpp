#include "mylib/pairwise/exact.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "mylib/memory/room.h"
#include "mylib/reduce/reduce.h"

namespace mylib::pairwise {
namespace {

// The states of more results might not fit the scratch memory that a Room leaves.
constexpr int64_t kMostResults = 128;

// Half types are read as float32, whose sums have 22 more good bits.
Type type_to_read(const Rows& left, const Rows& right) {
  return mylib::fits_float(left.type) && mylib::fits_float(right.type) ? Type::kF32 : Type::kF64;
}

// An array of a problem of outer x inner x width, with the steps between its rows in bytes.
struct Operand {
  char* data;
  Type type;
  int64_t outer_stride;
  int64_t inner_stride;
};

// Reduces the last dimension. The results are the third operand.
void score_rows(const Scoring& scoring, std::array<int64_t, 3> sizes,
                const std::array<Operand, 3>& operands) {
  std::array<std::array<int64_t, 3>, 3> strides;
  const auto array = [&](size_t k, size_t rank) -> Array {
    const auto& [data, type, outer, inner] = operands[k];
    strides[k] = {outer / size_of(type), inner / size_of(type), 1};
    return {data, type, std::span(sizes).first(rank), std::span(strides[k]).first(rank)};
  };
  const reduce::Problem problem{sizes, only(2), {array(0, 3), array(1, 3)}, {array(2, 2)}, {}};
  if (scoring.metric == Metric::kDistance) return reduce::distance(problem, scoring.p);
  if (scoring.metric == Metric::kDot) return reduce::dot(problem);
  // Below any norm but 0, which so gets a cosine of 0.
  const bool wide = operands[0].type == Type::kF64;
  reduce::cosine(problem, wide ? std::numeric_limits<double>::denorm_min() : 0x1p-200);
}

Operand along_inner(const Rows& rows) { return {rows.data, rows.type, 0, rows.row_stride}; }

void gather(const Rows& to, const Rows& from, std::span<const Pair> pairs, int64_t Pair::* side) {
  const bool as_is = from.type == to.type && from.has_dense_rows();
  for (int64_t i = 0; const Pair& pair : pairs) {
    if (as_is) {
      std::memcpy(to.row(i++), from.row(pair.*side), to.row_stride);
    } else {
      to_buffer(to.slice(i++, 1), from.slice(pair.*side, 1));
    }
  }
}

// To gather a point of a few floats would cost several times its distance.
bool are_points(const Scoring& scoring, const Rows& left, const Rows& right) {
  constexpr int64_t kMostCoordinates = 8;
  return scoring.metric == Metric::kDistance && scoring.p == 2 && left.width <= kMostCoordinates &&
         scoring.rounded_to == Type::kF32 && left.type == Type::kF32 && right.type == Type::kF32;
}

// The reduce family adds the squares of a short row in this order too.
void score_points(const Rows left, const Rows right, std::span<const Pair> pairs, double* scores) {
  const auto at = [](const Rows& rows, int64_t row, int64_t column) -> double {
    float element = 0;
    std::memcpy(&element, rows.row(row) + (column * rows.column_stride), sizeof element);
    return element;
  };
  for (const Pair& pair : pairs) {
    double sum = 0;
    for (int64_t column = 0; column < left.width; ++column) {
      const double difference = at(left, pair.left, column) - at(right, pair.right, column);
      sum += difference * difference;
    }
    *scores++ = static_cast<float>(std::sqrt(sum));
  }
}

}  // namespace

void score_pairs(const Scoring& scoring, const Rows& left, const Rows& right,
                 std::span<const Pair> pairs, double* scores) {
  constexpr int64_t kBytesOfSide = int64_t{32} << 10;
  if (pairs.empty()) return;
  if (are_points(scoring, left, right)) return score_points(left, right, pairs, scores);
  const Type type = type_to_read(left, right);
  const int64_t at_once = rows_that_fit(kBytesOfSide, left.width * size_of(type), 1,
                                        std::min(std::ssize(pairs), kMostResults));
  memory::Room room;
  const Rows lefts = take_rows(room, type, at_once, left.width);
  const Rows rights = take_rows(room, type, at_once, left.width);
  const Rows rounded = take_rows(room, scoring.rounded_to, at_once, 1);
  for (int64_t first = 0; first < std::ssize(pairs); first += at_once) {
    const int64_t count = std::min(at_once, std::ssize(pairs) - first);
    gather(lefts, left, pairs.subspan(first, count), &Pair::left);
    gather(rights, right, pairs.subspan(first, count), &Pair::right);
    score_rows(scoring, {1, count, left.width},
               {along_inner(lefts), along_inner(rights), along_inner(rounded)});
    to_buffer(Rows::of(scores + first, count, 1, 1), rounded.slice(0, count));
  }
}

void score_all(const Scoring& scoring, const Rows& left, const Rows& right, const Rows& scores) {
  const Type type = type_to_read(left, right);
  memory::Room room;
  const Rows lefts = with_dense_rows(room, type, left);
  const Rows rights = with_dense_rows(room, type, right);
  score_rows(scoring, {left.count, right.count, left.width},
             {Operand{lefts.data, type, lefts.row_stride, 0}, along_inner(rights),
              Operand{scores.data, scores.type, scores.row_stride, scores.column_stride}});
}

double greatest_size(const Array& left, const Array& right) {
  const auto of = [](const Array& side) {
    double size = 0;
    reduce::vector_norm({side.sizes, ~DimSet{0}, {side}, {Array(&size, Type::kF64, {}, {})}, {}},
                        HUGE_VAL);
    return size;
  };
  const double second = of(right);
  return std::isnan(second) ? second : std::max(of(left), second);
}

void reduce_to_distances(const Problem& problem, double p, const Array& result) {
  using List = std::vector<int64_t>;
  // With one more entry, so many from the end.
  const auto with = [](loop::Sizes list, int64_t from_end, int64_t entry) {
    List all(list.begin(), list.end());
    all.insert(all.end() - from_end, entry);
    return all;
  };
  const auto& [left, right] = std::tie(problem.left, problem.right);
  List sizes(problem.batch.begin(), problem.batch.end());
  sizes.insert(sizes.end(), {problem.left_rows, problem.right_rows, problem.width});
  reduce::distance({sizes,
                    only(sizes.size() - 1),
                    {left.viewed(with(left.sizes, 1, 1), with(left.strides, 1, 0)),
                     right.viewed(with(right.sizes, 2, 1), with(right.strides, 2, 0))},
                    {result},
                    {}},
                   p);
}

}  // namespace mylib::pairwise
