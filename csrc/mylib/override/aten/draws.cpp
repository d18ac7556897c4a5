// Random numbers, each from the same distribution or with parameters of its own.
#include <ATen/Dispatch.h>

#include "mylib/index/index.h"
#include "mylib/override/declaration.h"
#include "mylib/override/dialect.h"

namespace mylib::override {
namespace {

template <class D, Dtypes kDtypes>
struct Refill {
  static constexpr Traits kTraits{.dtypes = kDtypes};
  static Outcome run(Attempt& /*call*/, const Tensor& self, const auto&... rest) {
    return draw_if_alike<D>(self.scalar_type(), self, rest...);
  }

 private:
  Refill() = default;
  friend D;
};

// With parameters up to this size, no step of a distribution overflows float32.
constexpr double kGreatestParameter = 0x1p100;

bool has_fractions(const Tensor& x) { return x.is_floating_point() || x.is_complex(); }
Tensor as_reals(const Tensor& x) { return x.is_complex() ? at::native::view_as_real(x) : x; }

double rounded(double number, at::ScalarType dtype) {
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "", [&] {
    return static_cast<double>(static_cast<scalar_t>(number));
  });
}

struct Uniform : Refill<Uniform, kAndComplex> {
  static Work work(const Tensor& self, double low, double high, const AnyGenerator& /*generator*/) {
    if (!has_fractions(self)) return kDtype;
    const double most = self.dtype() == at::kHalf ? 0x1p14 : kGreatestParameter;
    if (!(-most <= low && low <= high && high <= most)) return kBadArgument;
    return elementwise(floors<"uniform">, {&self});
  }
  static Outcome draw(Dialect dialect, const Tensor& self, double low, double high,
                      const AnyGenerator& generator) {
    const Tensor reals = as_reals(self);
    random::Uniform parameters{low, high, dialect.fused};
    if (dialect.excludes_end) parameters.excluded = rounded(high, reals.scalar_type());
    parameters.replacement = rounded(low, reals.scalar_type());
    return draw_into(reals, generator, random::uniform, parameters);
  }
  static void trial(Trial& t) {
    const double few_steps = 3 * ops::epsilon_of(c10::toRealValueType(t.dtype));
    t.draw<op::uniform_>(draw, t.blank(), -0.3, 1.9, t.generator);
    t.draw<op::uniform_>(draw, t.blank(99, t.dtype), 1.0, 1 + few_steps, t.generator);
  }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Uniform, op::uniform_> kUniform(cpu::uniform_);

template <bool InGroups>
struct Normals {
  static Outcome draw(Dialect dialect, const Tensor& self, double mean, double std,
                      const AnyGenerator& generator) {
    const Tensor reals = as_reals(self);
    const random::Normal parameters{mean, self.is_complex() ? std / std::sqrt(2) : std,
                                    dialect.fused, dialect.polynomials};
    constexpr auto kFill = InGroups ? random::normal_in_groups : random::normal_in_pairs;
    return draw_into(reals, generator, kFill, parameters);
  }
  static void trial(Trial& t) {
    const int64_t rows = (t.length / 3) | 1;
    const int64_t shortest = random::kNormalGroup / (c10::isComplexType(t.dtype) ? 2 : 1);
    Tensor& many = InGroups ? t.blank() : t.blank({rows, 3}, t.dtype, {1, rows});
    t.draw<op::normal_>(draw, many, 0.3, 1.7, t.generator);
    t.draw<op::normal_>(draw, t.blank(shortest - (InGroups ? 0 : 1), t.dtype), 0.3, 1.7,
                        t.generator);
  }
  static inline constinit Dialects dialects{trial, InGroups ? at::kFloat : at::kDouble};
};

struct Normal {
  static constexpr Traits kTraits{.dtypes = kAndComplex};
  static bool are_good(double mean, double std) {
    return std::abs(mean) <= kGreatestParameter && 0 <= std && std <= kGreatestParameter;
  }
  static bool goes_in_groups(const Tensor& x) {
    return x.is_contiguous() && x.numel() * (x.is_complex() ? 2 : 1) >= random::kNormalGroup;
  }
  static Work work(const Tensor& self, double mean, double std, const AnyGenerator& /*generator*/) {
    if (!has_fractions(self)) return kDtype;
    if (!are_good(mean, std)) return kBadArgument;
    return elementwise(goes_in_groups(self) ? floors<"normal"> : floors<"normal, in pairs">,
                       {&self});
  }
  static Outcome run(Attempt& /*call*/, const Tensor& self, double mean, double std,
                     const AnyGenerator& generator) {
    return goes_in_groups(self)
               ? draw_if_alike<Normals<true>>(self.scalar_type(), self, mean, std, generator)
               : draw_if_alike<Normals<false>>(self.scalar_type(), self, mean, std, generator);
  }
};
const TakeOver<Normal, op::normal_> kNormal(cpu::normal_);

// Stock does not reach normal_ through the dispatcher here. It then scales and shifts as we do.
struct NormalOfTensors {
  static constexpr Traits kTraits = Normal::kTraits;
  static Work of(Work::Tensors tensors) {
    if (!tensors[0]->is_floating_point()) return kDtype;
    // We draw into the result, so how the inputs lie matters no more to us than to stock.
    const auto dense = [](const loop::Layout& /*inputs*/) { return loop::Kind::kLongRows; };
    return {floors<"normal of tensors">, dense, tensors};
  }
  static Work work(const Tensor& mean, double std, const AnyGenerator& /*generator*/) {
    return Normal::are_good(0, std) ? of({&mean}) : kBadArgument;
  }
  static Work work(double mean, const Tensor& std, const AnyGenerator& /*generator*/) {
    return is_odd(mean) ? kBadArgument : of({&std});
  }
  static Work work(const Tensor& mean, const Tensor& std, const AnyGenerator& /*generator*/) {
    return of({&mean, &std});
  }
  static Outcome run(Attempt& call, const Tensor& mean, double std, const AnyGenerator& generator) {
    // Stock broadcasts the mean with an `out` that it has yet to resize.
    if (call.writes_to_argument && call.results[0].sizes() != mean.sizes()) return kBroadcast;
    const Tensor& result = call.make(0, mean.sizes(), mean.scalar_type());
    const Outcome outcome = Normal::run(call, result, 0, std, generator);
    if (outcome == kTaken) result.add_(mean);
    return outcome;
  }
  static Outcome run(Attempt& call, double mean, const Tensor& std, const AnyGenerator& generator) {
    Tensor of_all = ops::new_result({}, {}, std.scalar_type());
    return run(call, cpu::fill_(of_all, mean), std, generator);
  }
  static Outcome run(Attempt& call, const Tensor& mean, const Tensor& std,
                     const AnyGenerator& generator) {
    if (!(index::range_of(to_read(std))[0] >= 0)) return kBadArgument;
    const Tensor& result =
        call.make(0, at::infer_size_dimvector(mean.sizes(), std.sizes()), mean.scalar_type());
    const Outcome outcome = Normal::run(call, result, 0, 1, generator);
    if (outcome == kTaken) result.mul_(std).add_(mean);
    return outcome;
  }
};
const TakeOver<NormalOfTensors, op::normal_Tensor_float> kOfMeans(cpu::normal, cpu::normal_outf);
const TakeOver<NormalOfTensors, op::normal_float_Tensor> kOfStds(cpu::normal, cpu::normal_outf);
const TakeOver<NormalOfTensors, op::normal_Tensor_Tensor> kOfBoth(cpu::normal, cpu::normal_outf);

struct Exponential : Refill<Exponential, kFloating> {
  static Work work(const Tensor& self, double rate, const AnyGenerator& /*generator*/) {
    if (!(1 / kGreatestParameter <= rate && rate <= kGreatestParameter)) return kBadArgument;
    return elementwise(floors<"exponential">, {&self});
  }
  static Outcome draw(Dialect /*dialect*/, const Tensor& self, double rate,
                      const AnyGenerator& generator) {
    return draw_into(self, generator, random::exponential, rate);
  }
  static void trial(Trial& t) { t.draw<op::exponential_>(draw, t.blank(), 0.7, t.generator); }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Exponential, op::exponential_> kExponential(cpu::exponential_);

// The least and the greatest of the consecutive integers that a dtype holds. Beyond them stock
// warns or raises.
template <class T>
std::pair<int64_t, int64_t> integers_in() {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    return {Limits::lowest(), Limits::max()};
  } else {
    return {-(int64_t{1} << Limits::digits), int64_t{1} << Limits::digits};
  }
}
std::pair<int64_t, int64_t> integers_in(at::ScalarType dtype) {
  return AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, dtype, "",
                                    integers_in<scalar_t>);
}

// From `low` to below `high`. The bounds default to 0, and to the end of the dtype's integers.
struct Integers : Refill<Integers, kNumbersAndBool> {
  using Bound = std::optional<int64_t>;
  static constexpr uint64_t kLeastWideCount = 1 << 28;

  static Work work(const Tensor& self, int64_t low, Bound high, const AnyGenerator& /*generator*/) {
    if (!ops::engine_type(self.scalar_type()) || c10::isBarebonesUnsignedType(self.scalar_type()))
      return kDtype;
    const auto [least, greatest] = integers_in(self.scalar_type());
    if (low < least || low >= high.value_or(greatest) || (high && *high - 1 > greatest))
      return kBadArgument;
    return elementwise(floors<"random">, {&self});
  }
  static Work work(const Tensor& self, int64_t high, const AnyGenerator& generator) {
    return work(self, 0, high, generator);
  }
  static Work work(const Tensor& self, const AnyGenerator& generator) {
    return work(self, 0, {}, generator);
  }

  static Outcome draw(Dialect /*dialect*/, const Tensor& self, int64_t low, Bound high,
                      const AnyGenerator& generator) {
    const uint64_t last = high ? *high - 1 : integers_in(self.scalar_type()).second;
    const uint64_t span = last - static_cast<uint64_t>(low);
    const int64_t origin = span == UINT64_MAX ? 0 : low;  // All of int64 is the words as they are.
    const random::Integers among{origin, span + 1, span >= kLeastWideCount - 1};
    return draw_into(self, generator, random::integers, among);
  }
  static Outcome draw(Dialect dialect, const Tensor& self, int64_t high,
                      const AnyGenerator& generator) {
    return draw(dialect, self, 0, high, generator);
  }
  static Outcome draw(Dialect /*dialect*/, const Tensor& self, const AnyGenerator& generator) {
    const uint64_t last = integers_in(self.scalar_type()).second;
    const random::Integers among{0, last + 1, self.itemsize() == sizeof(uint64_t)};
    return draw_into(self, generator, random::integers, among);
  }

  static void trial(Trial& t) {
    constexpr int64_t kFew = 99;
    const auto ours = [](const auto&... args) { draw(args...); };
    const auto [least, greatest] = integers_in(t.dtype);
    for (const int64_t high : {uint64_t{2}, uint64_t{100}, kLeastWideCount - 1, kLeastWideCount}) {
      if (high - 1 <= greatest)
        t.draw<op::random__to>(ours, t.blank(kFew, t.dtype), high, t.generator);
    }
    t.draw<op::random__from>(ours, t.blank(kFew, t.dtype), least, Bound(), t.generator);
    t.draw<op::random_>(ours, t.blank(kFew, t.dtype), t.generator);
  }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Integers, op::random__from> kIntegersBetween(cpu::random_);
const TakeOver<Integers, op::random__to> kIntegersBelow(cpu::random_);
const TakeOver<Integers, op::random_> kIntegers(cpu::random_);

constexpr Traits kOfBernoulli{.dtypes = kNumbersAndBool, .elementwise = true};

struct Bernoulli : Refill<Bernoulli, kNumbersAndBool> {
  static constexpr Traits kTraits = kOfBernoulli;
  static Work work(const Tensor& self, double p, const AnyGenerator& /*generator*/) {
    return 0 <= p && p <= 1 ? elementwise(floors<"bernoulli">, {&self}) : kBadArgument;
  }
  static Outcome draw(Dialect /*dialect*/, const Tensor& self, double p,
                      const AnyGenerator& generator) {
    return draw_into(self, generator, random::bernoulli, Array(&p, Type::kF64, {}, {}));
  }
  static void trial(Trial& t) { t.draw<op::bernoulli__float>(draw, t.blank(), 0.3, t.generator); }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Bernoulli, op::bernoulli__float> kBernoulli(cpu::bernoulli_);

struct BernoulliOfTensor {
  static constexpr Traits kTraits = kOfBernoulli;
  static Work of(const Tensor& p, const Tensor& result, Work::Tensors tensors) {
    if (!p.is_floating_point()) return kDtype;
    // With a stride of 0, even for a size of 1, the chances have a say in the order of drawing.
    if (std::ranges::count(result.strides(), 0) > 0) return kLayout;
    return elementwise(floors<"bernoulli of a tensor">, tensors);
  }
  static Work work(const Tensor& self, const Tensor& p, const AnyGenerator& /*generator*/) {
    return at::is_expandable_to(p.sizes(), self.sizes()) ? of(p, self, {&p, &self}) : kBadArgument;
  }
  static Work work(const Tensor& p, const AnyGenerator& generator, const Tensor& out) {
    return out.sizes() == p.sizes() ? work(out, p, generator) : kBroadcast;
  }
  static Outcome run(Attempt& /*call*/, const Tensor& self, const Tensor& p,
                     const AnyGenerator& generator) {
    const auto [least, greatest] = index::range_of(to_read(p));
    if (!(0 <= least && greatest <= 1)) return kBadArgument;
    return draw_if_alike<BernoulliOfTensor>(p.scalar_type(), self, p, generator);
  }
  static Outcome run(Attempt& call, const Tensor& p, const AnyGenerator& generator,
                     const Tensor& out) {
    return run(call, out, p, generator);
  }
  static Outcome draw(Dialect /*dialect*/, const Tensor& self, const Tensor& p,
                      const AnyGenerator& generator) {
    to_write(self);  // Before p is read, which may be the same copy-on-write tensor.
    return draw_into(self, generator, random::bernoulli, to_read(p));
  }
  static void trial(Trial& t) {
    t.draw<op::bernoulli__Tensor>(draw, t.blank(), t.ramp(t.length), t.generator);
  }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<BernoulliOfTensor, op::bernoulli__Tensor> kBernoulliOfTensor(cpu::bernoulli_);
const TakeOver<BernoulliOfTensor, op::bernoulli_out> kBernoulliOut(cpu::bernoulli_outf);

}  // namespace
}  // namespace mylib::override
