// Tests of each element: whether it is a number, and how it compares with another.
#include "mylib/map/kernels/tester.h"
#include "mylib/map/map.h"
#include "mylib/map/pieces.h"

namespace mylib::map {
namespace {

template <int Inputs>
struct OfFloats {
  static constexpr int kInputs = Inputs;
  using Types = FloatTypes;
  static Type read_as(Type type) { return is_floating(type) ? type : Type::kF32; }
};

struct IsNan : OfFloats<1> {
  template <class In>
  MYLIB_INLINE auto passes(auto x) const {
    return x != x;
  }
};

struct IsInfinite : OfFloats<1> {
  template <class In, class V>
  MYLIB_INLINE auto passes(V x) const {
    return abs(x) == highest<V>();
  }
};

struct IsFinite : OfFloats<1> {
  template <class In, class V>
  MYLIB_INLINE auto passes(V x) const {
    return abs(x) < highest<V>();
  }
};

struct IsBelow {
  static constexpr int kInputs = 1;
  using Types = TypeList<int64_t>;
  static Type read_as(Type /*type*/) { return Type::kI64; }
  int64_t limit;

  template <class In>
  MYLIB_INLINE auto passes(auto x) const {
    return (0 <= x) & (x < limit);
  }
};

// Each step is rounded to the inputs' type, as in torch, where each is an operator. Its product
// takes a half type's tolerance in float32, but its sum rounds that first.
struct IsClose : OfFloats<2> {
  Tolerance tolerance;

  template <class In, class V>
  MYLIB_INLINE auto passes(V a, V b) const {
    const V relative = abs(rounded_to<In>(b * splat<V>(tolerance.relative)));
    const V allowed = rounded_to<In>(relative + rounded_to<In>(splat<V>(tolerance.absolute)));
    const V error = abs(rounded_to<In>(a - b));
    const auto near = (a == b) | ((error <= allowed) & (error < highest<V>()));
    return tolerance.equal_nan ? near | ((a != a) & (b != b)) : near;
  }
};

struct IsEqual {
  static constexpr int kInputs = 2;
  using Types = Comparable;
  static Type read_as(Type type) { return is_among(Types(), type) ? type : Type::kI64; }

  template <class In>
  MYLIB_INLINE auto passes(auto a, auto b) const {
    return a == b;
  }
};

template <class Test>
void mark(const Problem& problem, const Test& test) {
  const auto read_as = [](Type type) { return Test::read_as(type); };
  any_piece({&problem, 1}, read_as, [&](const Piece& piece) {
    with_type(typename Test::Types(), piece.type,
              [&]<class In>() { Tester<Test, In>::mark(test, piece); });
    return false;
  });
}

template <class Test>
bool all_pass(std::span<const Problem> problems, const Test& test) {
  const auto read_as = [](Type type) { return Test::read_as(type); };
  return !any_piece(problems, read_as, [&](const Piece& piece) {
    bool fails = false;
    with_type(typename Test::Types(), piece.type,
              [&]<class In>() { fails = Tester<Test, In>::any_fails(test, piece); });
    return fails;
  });
}

template <class Test>
void mark_plainly(const Problem& problem) {
  mark(problem, Test());
}

// Float32 would make large integers equal.
bool must_be_equal(const Problem& problem, Tolerance tolerance) {
  return tolerance.relative == 0 && tolerance.absolute == 0 && !is_floating(problem.inputs[0].type);
}

void mark_close(const Problem& problem, Tolerance tolerance) {
  must_be_equal(problem, tolerance) ? mark(problem, IsEqual())
                                    : mark(problem, IsClose{{}, tolerance});
}

void check_finite(std::span<const Problem> problems, bool& all) {
  all = all_pass(problems, IsFinite());
}

void check_below(const Problem& problem, int64_t limit, bool& all) {
  all = all_pass({&problem, 1}, IsBelow{limit});
}

void check_equal(const Problem& problem, bool& all) { all = all_pass({&problem, 1}, IsEqual()); }

void check_close(const Problem& problem, Tolerance tolerance, bool& all) {
  if (must_be_equal(problem, tolerance)) return check_equal(problem, all);
  all = all_pass({&problem, 1}, IsClose{{}, tolerance});
}

}  // namespace

MYLIB_DEFINE_PER_ISA(is_nan) = mark_plainly<IsNan>;
MYLIB_DEFINE_PER_ISA(is_infinite) = mark_plainly<IsInfinite>;
MYLIB_DEFINE_PER_ISA(is_finite) = mark_plainly<IsFinite>;
MYLIB_DEFINE_PER_ISA(is_close) = mark_close;
MYLIB_DEFINE_PER_ISA(all_finite) = check_finite;
MYLIB_DEFINE_PER_ISA(all_below) = check_below;
MYLIB_DEFINE_PER_ISA(all_close) = check_close;
MYLIB_DEFINE_PER_ISA(all_equal) = check_equal;

}  // namespace mylib::map
