// Whether elements are 0 depends on their bits alone, so all types of one size share their kernels.
#include "mylib/reduce/entries/nonzero.h"
#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/entries/sums.h"

namespace mylib::reduce {
namespace {

// Counts the elements that are not 0, or those that are. The coefficients are the number of high
// bits in a lane to ignore, and -1 for the zeros or else 0.
struct Tally : Sums<1> {
  static constexpr int kCoefficients = 2;
  static constexpr bool kMinor = true;
  using Types = TypeList<uint16_t, int32_t, int64_t>;
  template <class In>
  using Lane = std::conditional_t<sizeof(In) == 8, int64_t, int32_t>;

  template <class V>
  static MYLIB_INLINE void add(auto& count, const auto& context, V x) {
    const auto& [ignored, of_zeros] = context.coefficients;
    count[0] -= ((as<BitsOf<V>>(x) << as<BitsOf<V>>(ignored)) != 0) ^ of_zeros;
  }
};

// The same bytes, as one of the types that have kernels here. A result of one byte is a bool.
Problem by_bits(Problem problem) {
  const int64_t size = size_of(problem.inputs[0].type);
  problem.inputs[0].type =
      size == 1 ? Type::kBool : (size == 2 ? Type::kU16 : (size == 4 ? Type::kI32 : Type::kI64));
  if (size_of(problem.per_result[0].type) == 1) problem.per_result[0].type = Type::kBool;
  return problem;
}

// With `settled_by`, a count only says whether there are any.
template <class Write>
void tally(const Problem& problem, bool of_zeros, SettledBy settled_by, Write write) {
  const Type type = problem.inputs[0].type;
  const int sign = is_floating(type) ? (is_half(type) ? 17 : 1) : 0;  // -0 is 0 too.
  for_each_group(by_bits(problem), [&](Passes& passes) {
    passes.settled_by = settled_by;
    write(passes, passes.reduce(kReduce<Tally>,
                                {passes.filled(sign), passes.filled(of_zeros ? -1 : 0)})[0]);
  });
}

bool has_bytes(const Problem& problem) { return size_of(problem.inputs[0].type) == 1; }

void write_counts(Passes& passes, const double* counts) { passes.write(0, counts, Type::kI64); }

void write_any(const Problem& problem) {
  if (has_bytes(problem))
    return write_projected(by_bits(problem), greatest_kernels(), {}, 0, SettledBy::kNonzero);
  tally(problem, false, SettledBy::kNonzero, write_counts);
}

void write_all(const Problem& problem) {
  if (has_bytes(problem))
    return write_projected(by_bits(problem), least_kernels(), {}, 0, SettledBy::kZero);
  tally(problem, true, SettledBy::kNonzero, [](Passes& passes, const double* zeros) {
    passes.write(0, passes.each([&](int64_t i) { return as<int64_t>(zeros[i]) == 0; }));
  });
}

void write_count(const Problem& problem) {
  if (has_bytes(problem)) return sum(by_bits(problem));
  tally(problem, false, SettledBy::kNothing, write_counts);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(any) = write_any;
MYLIB_DEFINE_PER_ISA(all) = write_all;
MYLIB_DEFINE_PER_ISA(count_nonzero) = write_count;

}  // namespace mylib::reduce
