// Variance from the sums of (x - shift) and of its square. Those cancel when the shift is far from
// the mean, and they also show when it was. Only then is the shift moved and the result redone.
#include <cmath>

#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/entries/moments.h"
#include "mylib/reduce/kernels/mapper.h"

namespace mylib::reduce {
namespace {

// By what factor the sums of float32 may cancel in float64 lanes, within the error bound.
constexpr double kFloat32InFloat64 = 32;

// The same bits as Shifted with a shift of 0.
struct Unshifted : Sums<1, 2> {
  using Types = FloatAndByteTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    context.add(sums[0], x);
    context.add_product(sums[1], x, x);
  }
};

struct Shifted : Sums<1, 2> {
  static constexpr int kCoefficients = 1;
  using Types = FloatTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    const auto shift = context.coefficients[0];
    context.add(sums[0], x - shift);
    context.add_square(sums[1], x - shift);
  }
};

// The same bits as Shifted with a scale of 1.
struct ScaledShifted : Sums<1, 2> {
  static constexpr int kCoefficients = 2;
  static constexpr bool kMinor = true;
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    const auto scale = context.coefficients[1];
    Shifted::add(sums, context, x * scale);
  }
};

// The mean and the scatter of each result's elements, after they are multiplied by its scale: a
// power of two that keeps their squares in range.
class Moments {
 public:
  explicit Moments(Passes& passes)
      : passes_(passes),
        bytes_(size_of(passes.input_type) == 1),
        shift_(passes.filled(0)),
        scale_(passes.filled(1)) {
    // Where a second pass would have to go back to memory, guess the shift from a sample.
    set_count(bytes_ ? 0 : passes.sample(kReduce<Unshifted>, sums_));
    const bool guessed = count_ > 0 && move_shifts(false) != nullptr;
    sums_ = guessed ? passes.reduce(kReduce<Shifted>, {shift_}) : passes.reduce(kReduce<Unshifted>);
    set_count(passes.count);
    rescaled_ = passes.input_type == Type::kF64 && rescale();
    for (int round = 0; round < kMostRounds; ++round) {
      const double* moved = move_shifts(round == 0 && guessed);
      if (moved == nullptr) break;
      passes.redo(moved, sums_, rescaled_ ? kReduce<ScaledShifted> : kReduce<Shifted>,
                  {shift_, scale_});
    }
  }

  // Divides each result's value by its scale, in place.
  double* unscale(double* values) const {
    for (int64_t i = 0, n = rescaled_ ? passes_.size : 0; i < n; ++i) values[i] /= scale_[i];
    return values;
  }

  const double* scales() const { return scale_; }
  double offset(int64_t i) const { return sums_[0][i] * share_; }
  double shift(int64_t i) const { return shift_[i]; }
  double mean(int64_t i) const { return shift_[i] + (sums_[0][i] / count_); }

  // The sum of squared distances from the mean.
  double scatter(int64_t i) const {
    const double scatter = sums_[1][i] - (sums_[0][i] * offset(i));
    return scatter < 0 ? 0 : scatter;
  }

  double degrees_of_freedom(double correction) const {
    const double left = count_ - correction;
    return left < 0 ? 0 : left;
  }

 private:
  // Each round gains some 45 bits on the mean, so two reach the nearest number to it. One is spare.
  static constexpr int kMostRounds = 3;

  // Brings elements above kHuge or below kTiny to where their squares are normal numbers, and so
  // are the squares of their differences, which may be 2^53 times smaller.
  static constexpr double kRescale = 0x1p600;
  static constexpr double kHuge = 0x1p450;
  static constexpr double kTiny = 0x1p-300;

  // Redoes the results whose elements are huge or tiny. Returns whether there were any.
  bool rescale() {
    const auto is_huge = [&](int64_t i) { return sums_[1][i] > kHuge * kHuge; };
    const double* far = passes_.where([&](int64_t i) {
      return is_huge(i) || sums_[1][i] + (shift_[i] * shift_[i]) < kTiny * kTiny;
    });
    if (far == nullptr) return false;
    for (int64_t i = 0; i < passes_.size; ++i) {
      if (far[i] == 0) continue;
      scale_[i] = is_huge(i) ? 1 / kRescale : kRescale;
      shift_[i] *= scale_[i];
    }
    passes_.redo(far, sums_, kReduce<ScaledShifted>, {shift_, scale_});
    return true;
  }

  void set_count(int64_t count) {
    count_ = static_cast<double>(count);
    share_ = 1 / count_;
  }

  // The scatter is the sum of squares less a part of it, so where it is 32 times smaller than that
  // sum, it has lost 5 bits. This is the ratio that the error bound allows.
  double tolerated_cancellation() const {
    constexpr double kNoBitsToSpare = 1.25;  // The lanes are hardly wider than the result.
    constexpr double kExactSums = 1024;      // Of bytes: only the last subtraction rounds.
    const bool to_double = passes_.result_type == Type::kF64 && passes_.input_type != Type::kF32;
    if (to_double || is_half(passes_.input_type)) return kNoBitsToSpare;
    return bytes_ ? kExactSums : kFloat32InFloat64;
  }

  // Moves each shift that is too far off to the mean, and returns where, or null. A guessed shift
  // of 100 for a mean of 0.001 would cost the mean its digits, so `for_mean` moves such a one too.
  const double* move_shifts(bool for_mean) {
    const double tolerated = tolerated_cancellation();
    const double* far = passes_.where([&](int64_t i) {
      const bool cancels = !(sums_[1][i] <= tolerated * scatter(i));
      const bool dwarfs = for_mean & (std::abs(offset(i)) > std::abs(shift_[i] + offset(i)));
      return (cancels | dwarfs) & (std::abs(offset(i)) < HUGE_VAL);
    });
    if (far == nullptr) return nullptr;
    const bool in_float_lanes = is_half(passes_.input_type);
    for (int64_t i = 0, n = passes_.size; i < n; ++i) {
      const double moved = in_float_lanes ? static_cast<float>(mean(i)) : mean(i);
      shift_[i] = far[i] != 0 ? moved : shift_[i];
    }
    return far;
  }

  Passes& passes_;
  bool bytes_;
  double* shift_;
  double* scale_;
  bool rescaled_ = false;  // Whether any scale is not 1.
  States sums_;
  double count_ = 0;
  double share_ = 0;
};

// Shifted by the first element. That is never further from the mean than the root of the scatter,
// so the sum of squares is at most `count` times the scatter, and a few elements need no second
// look.
struct ShiftedByFirst : Description<1, 4> {
  using Types = TypeList<float>;

  template <class V>
  static MYLIB_INLINE State<V> identity() {
    return {};
  }
  template <class V>
  static MYLIB_INLINE void add(State<V>& state, const auto& context, V x) {
    auto& [sum, squares, shift, count] = state;
    // All lanes start together.
    if (context.may_be_first && count[0] == 0) shift = abs(x) < highest<V>() ? x : V{};
    context.add(sum, x - shift);
    context.add_square(squares, x - shift);
    context.add(count, splat<V>(1));
  }
  template <class V>
  static MYLIB_INLINE void combine(State<V>& state, const State<V>& later) {
    auto& [sum, squares, shift, count] = state;
    const auto& [later_sum, later_squares, later_shift, later_count] = later;
    shift = count == 0 ? later_shift : shift;
    const V step = later_shift - shift;
    const V moved_sum = later_sum + (later_count * step);
    sum += moved_sum;
    squares += later_squares + (step * (later_sum + moved_sum));
    count += later_count;
  }
  // The scatter and the mean. The parameter is 1 / count.
  template <class V>
  static MYLIB_INLINE auto project(const State<V>& state, double share) {
    const auto& [sum, squares, shift, count] = state;
    const V offset = sum * share;
    return std::array{squares - (sum * offset), shift + offset};
  }
};

template <bool Root>
void write_spread(const Problem& problem, double correction) {
  const auto count = static_cast<double>(count_of(problem));
  const Type type = input_type_of(problem);
  const bool has_bits_to_spare =
      type == Type::kF32 || (fits_float(type) && problem.per_result[0].type != Type::kF64);
  if (has_bits_to_spare && 0 < count && count <= kFloat32InFloat64) {
    return write_projected(problem, kReduce<ShiftedByFirst>,
                           {.divisor = std::max(count - correction, 0.0), .root = Root}, 1 / count);
  }
  for_each_group(problem, [correction](Passes& passes) {
    const Moments moments(passes);
    const double freedom = moments.degrees_of_freedom(correction);
    double* spread = moments.unscale(passes.each([&](int64_t i) {
      const double variance = moments.scatter(i) / freedom;
      return Root ? std::sqrt(variance) : variance;
    }));
    passes.write(0, Root ? spread : moments.unscale(spread));
    if (!passes.has(1)) return;
    passes.write(1, moments.unscale(passes.each([&](int64_t i) { return moments.mean(i); })));
  });
}

// The mean is shift + offset, in two parts to keep its digits.
struct Centred : Description<1> {
  static constexpr int kCoefficients = 4;
  using Types = TypeList<float, BFloat16, Float16>;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    const auto& [shift, offset, slope, constant] = context.coefficients;
    return ((x - shift - offset) * slope) + constant;
  }
};

// Float64 needs a coefficient for its scale, so its offset is a part of the constant.
struct ScaledCentred : Description<1> {
  static constexpr int kCoefficients = 4;
  using Types = TypeList<double>;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    const auto& [shift, scale, slope, constant] = context.coefficients;
    return (((x * scale) - shift) * slope) + constant;
  }
};

template <bool Root>
void map_spread_gradient(const Problem& problem, double correction) {
  for_each_group(problem, [correction](Passes& passes) {
    const Moments moments(passes);
    const double freedom = moments.degrees_of_freedom(correction);
    const auto count = static_cast<double>(passes.count);
    const double* of_spread = passes.read(0);
    const double* of_mean = passes.read(1);
    const bool spread_is_used = passes.has(0);
    double* slope = passes.each([&](int64_t i) {
      const double variance = moments.scatter(i) / freedom;
      if (!spread_is_used || (Root && variance == 0)) return 0.0;
      return of_spread[i] / freedom * (Root ? 1 / std::sqrt(variance) : 2);
    });
    if (!Root) moments.unscale(slope);
    const double* shift = passes.each([&](int64_t i) { return moments.shift(i); });
    if (passes.input_type == Type::kF64) {
      const double* constant = passes.each(
          [&](int64_t i) { return (of_mean[i] / count) - (moments.offset(i) * slope[i]); });
      return passes.map(0, kMap<ScaledCentred>, {shift, moments.scales(), slope, constant});
    }
    passes.map(0, kMap<Centred>,
               {shift, passes.each([&](int64_t i) { return moments.offset(i); }), slope,
                passes.each([&](int64_t i) { return of_mean[i] / count; })});
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(variance) = write_spread<false>;
MYLIB_DEFINE_PER_ISA(deviation) = write_spread<true>;
MYLIB_DEFINE_PER_ISA(variance_gradient) = map_spread_gradient<false>;
MYLIB_DEFINE_PER_ISA(deviation_gradient) = map_spread_gradient<true>;

}  // namespace mylib::reduce
