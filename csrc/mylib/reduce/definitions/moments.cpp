// Variance from the sums of (x - shift) and of its square. Those cancel when the shift is far from
// the mean, and they also show when it was. Only then is the shift moved and the result redone.
#include <cmath>

#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"
#include "mylib/reduce/reduce.h"

namespace mylib::kernels {
namespace {

// The same bits as Shifted with a shift of 0.
struct Unshifted : Sums<1, 2> {
  using Types = FloatAndByteTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    context.add(sums[0], x);
    context.add_product(sums[1], x, x);
  }
};

struct Shifted : Sums<1, 2> {
  static constexpr int kParams = 1;
  using Types = FloatTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    context.add(sums[0], x - context.param[0]);
    context.add_square(sums[1], x - context.param[0]);
  }
};

// The same bits as Shifted with a scale of 1.
struct ScaledShifted : Sums<1, 2> {
  static constexpr int kParams = 2;
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x) {
    Shifted::add(sums, context, x * context.param[1]);
  }
};

// Of each result's elements times its scale, a power of two that keeps their squares in range.
class Moments {
 public:
  explicit Moments(Group& group)
      : group_(group),
        bytes_(size_of(group.input_type) == 1),
        shift_(group.filled(0)),
        scale_(group.filled(1)) {
    // Where a second pass would have to go back to memory, guess the shift from a sample.
    set_count(bytes_ ? 0 : group.sample(kReduce<Unshifted>, sums_));
    const bool guessed = count_ > 0 && move_shifts(false) != nullptr;
    sums_ = guessed ? group.reduce(kReduce<Shifted>, {shift_}) : group.reduce(kReduce<Unshifted>);
    set_count(group.count);
    rescaled_ = group.input_type == Type::kF64 && rescale();
    // Each round gains some 45 bits on the mean, so two reach the nearest number to it.
    for (int round = 0; round < 3; ++round) {
      const double* moved = move_shifts(round == 0 && guessed);
      if (moved == nullptr) break;
      group.redo(moved, sums_, rescaled_ ? kReduce<ScaledShifted> : kReduce<Shifted>,
                 {shift_, scale_});
    }
  }

  // Divides each result's value by its scale, in place.
  double* unscale(double* values) const {
    for (int64_t i = 0, n = rescaled_ ? group_.size : 0; i < n; ++i) values[i] /= scale_[i];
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

  double degrees_of_freedom() const {
    const double left = count_ - group_.options.correction;
    return left < 0 ? 0 : left;
  }

 private:
  // Brings elements above kHuge or below kTiny to where their squares are normal numbers, and so
  // are the squares of their differences, which may be 2^53 times smaller.
  static constexpr double kRescale = 0x1p600;
  static constexpr double kHuge = 0x1p450;
  static constexpr double kTiny = 0x1p-300;

  // Redoes the results whose elements are huge or tiny. Returns whether there were any.
  bool rescale() {
    const auto is_huge = [&](int64_t i) { return sums_[1][i] > kHuge * kHuge; };
    const double* far = group_.where([&](int64_t i) {
      return is_huge(i) || sums_[1][i] + (shift_[i] * shift_[i]) < kTiny * kTiny;
    });
    if (far == nullptr) return false;
    for (int64_t i = 0; i < group_.size; ++i) {
      if (far[i] == 0) continue;
      scale_[i] = is_huge(i) ? 1 / kRescale : kRescale;
      shift_[i] *= scale_[i];
    }
    group_.redo(far, sums_, kReduce<ScaledShifted>, {shift_, scale_});
    return true;
  }

  void set_count(int64_t count) {
    count_ = static_cast<double>(count);
    share_ = 1 / count_;
  }

  // How many times the scatter the sum of squares may be: the bits that the lanes have to spare.
  double tolerated_cancellation() const {
    const bool to_double = group_.result_type == Type::kF64 && group_.input_type != Type::kF32;
    if (to_double || is_half(group_.input_type)) return 1.25;
    return bytes_ ? 1024 : 32;
  }

  // Returns where a shift was too far off, or null. `for_mean` also moves one that dwarfs the mean.
  const double* move_shifts(bool for_mean) {
    const double tolerated = tolerated_cancellation();
    const double* far = group_.where([&](int64_t i) {
      const bool cancels = !(sums_[1][i] <= tolerated * scatter(i));
      const bool dwarfs = for_mean & (std::abs(offset(i)) > std::abs(shift_[i] + offset(i)));
      return (cancels | dwarfs) & (std::abs(offset(i)) < HUGE_VAL);
    });
    if (far == nullptr) return nullptr;
    const bool in_float_lanes = is_half(group_.input_type);
    for (int64_t i = 0, n = group_.size; i < n; ++i) {
      const double moved = in_float_lanes ? static_cast<float>(mean(i)) : mean(i);
      shift_[i] = far[i] != 0 ? moved : shift_[i];
    }
    return far;
  }

  Group& group_;
  bool bytes_;
  double* shift_;
  double* scale_;
  bool rescaled_ = false;  // Whether any scale is not 1.
  States sums_;
  double count_ = 0;
  double share_ = 0;
};

template <bool Root>
void write_spread(Group& group) {
  const Moments moments(group);
  const double freedom = moments.degrees_of_freedom();
  double* spread = moments.unscale(group.each([&](int64_t i) {
    const double variance = moments.scatter(i) / freedom;
    return Root ? std::sqrt(variance) : variance;
  }));
  group.write(0, Root ? spread : moments.unscale(spread));
  if (!group.has(1)) return;
  group.write(1, moments.unscale(group.each([&](int64_t i) { return moments.mean(i); })));
}

// (x - shift - offset) * slope + constant. The mean comes in two parts to keep its digits.
struct Centred : Description<1> {
  static constexpr int kParams = 4;
  using Types = TypeList<float, BFloat16, Float16>;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    return ((x - context.param[0] - context.param[1]) * context.param[2]) + context.param[3];
  }
};

// The same for float64, which needs a parameter for its scale: (x * scale - shift) * slope +
// constant, with the offset as a part of the constant.
struct ScaledCentred : Description<1> {
  static constexpr int kParams = 4;
  using Types = TypeList<double>;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    return (((x * context.param[1]) - context.param[0]) * context.param[2]) + context.param[3];
  }
};

template <bool Root>
void map_spread_gradient(Group& group) {
  const Moments moments(group);
  const double freedom = moments.degrees_of_freedom();
  const auto count = static_cast<double>(group.count);
  const double* of_spread = group.read(0);
  const double* of_mean = group.read(1);
  const bool spread_is_used = group.has(0);
  double* slope = group.each([&](int64_t i) {
    const double variance = moments.scatter(i) / freedom;
    if (!spread_is_used || (Root && variance == 0)) return 0.0;
    return of_spread[i] / freedom * (Root ? 1 / std::sqrt(variance) : 2);
  });
  if (!Root) moments.unscale(slope);
  const double* shift = group.each([&](int64_t i) { return moments.shift(i); });
  if (group.input_type == Type::kF64) {
    const double* constant = group.each(
        [&](int64_t i) { return (of_mean[i] / count) - (moments.offset(i) * slope[i]); });
    return group.map(0, kMap<ScaledCentred>, {shift, moments.scales(), slope, constant});
  }
  group.map(0, kMap<Centred>,
            {shift, group.each([&](int64_t i) { return moments.offset(i); }), slope,
             group.each([&](int64_t i) { return of_mean[i] / count; })});
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, variance) = write_spread<false>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, deviation) = write_spread<true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, variance_gradient) = map_spread_gradient<false>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, deviation_gradient) = map_spread_gradient<true>;

}  // namespace mylib::kernels
