// Activations and losses, and the gradients of those for which stock is slow.
#include "mylib/map/kernels/define.h"
#include "mylib/map/kernels/elementary.h"

namespace mylib::map {
namespace {

using enum Function;

// The logistic function, and its slope.
template <class V>
struct Logistic {
  V value;
  V slope;

  MYLIB_INLINE explicit Logistic(V x) {
    const V e = decay(x);
    value = where(x < 0, e, 1) / (1 + e);
    slope = e / square(1 + e);
  }
};

// log(1 + e) for e from 0 to 1, which needs no exponent split off.
template <class V>
MYLIB_INLINE V log1p_of_decay(V e) {
  const V s = e / (2 + e);
  const V z = s * s;
  return fused(s, fused(z, fitted<kWideLogFit>(z), -e), e);
}

// 2^n, for a term that is added to about 1. Where it no longer matters, it stays a normal number.
template <class V>
MYLIB_INLINE V unit_of(V n) {
  return two_to_the(at_least(n, -64));
}

// x factor 2^n, where n is that of an Exponential. The power comes last, since the result may be a
// normal number where the exponential is not. One that was cut off counts as 0, however large x is.
template <class V>
MYLIB_INLINE V times_scaled(V x, V factor, V n) {
  constexpr int kFarBelowDenormals = kExponentBias<V> + kFractionBits<V> + 10;
  return scaled(x * where(n < -kFarBelowDenormals, 0, factor), n);
}

// x w / (w + c), where w is `factor` times 2^n.
template <class V>
MYLIB_INLINE V times_share(V x, Precise<V> factor, V n, double c) {
  const V unit = unit_of(n);
  const auto [sum, lost] = exact_sum(factor.high * unit, splat<V>(c));
  const V share = (factor / Precise<V>{sum, fused(factor.low, unit, lost)}).nearest();
  return times_scaled(x, share, n);
}

// The share of a normal distribution beyond |x| is `factor` times 2^n.
template <class V>
struct NormalTail {
  Exponential<V> bell;  // e^(-x^2 / 2)
  Precise<V> factor;

  MYLIB_INLINE explicit NormalTail(V x) {
    const V a = at_most(abs(x), kIsDouble<V> ? 39 : 15);  // From here on, the share is 0.
    bell = Exponential<V>::within_limits(exact_product(a, a * -0.5F));
    const V below = fused(a, 2.5, 2);
    const Precise<V> fit =
        ordered_sum(splat<V>(1), fitted<kNormalTailFit>(fused(a / (a + 3), 2, -1)));
    factor = bell.factor() * fit / Precise<V>{below, fused(a, 2.5, 2 - below)};
  }
};

// With approximate="tanh", gelu is x times the logistic function of kLinear x + kCubic x^3.
constexpr double kLinear = 0x1.9884533d43651p+0;  // sqrt(8 / pi)
constexpr double kRestOfLinear = -0x1.cbc0d30ebfd15p-54;
constexpr double kCubic = 0x1.2444f2a4d8b4bp-4;  // 0.044715 times that.
constexpr double kRestOfCubic = -0x1.6c843a29d1c70p-61;

template <Function>
struct Of {};

template <>
struct Of<kElu> : Description<4, 4> {
  static MYLIB_INLINE auto is_usual(auto x, auto... /*factors*/) { return x >= 0; }
  template <class V>
  static MYLIB_INLINE V usual(V x, V /*below*/, V above, V /*inside*/) {
    return x * above;
  }
  template <class V>
  static MYLIB_INLINE V apply(V x, V below, V above, V inside) {
    const V bent =
        Exponential<V>::within_limits({at_least(x * inside, -kSaturated), V{}}).less_one();
    return where(x < 0, bent * below, x * above);
  }
};

template <>
struct Of<kGelu> : Description<1, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const NormalTail tail(x);
    const V factor = tail.factor.nearest();
    const V left = times_scaled(x, factor, tail.bell.n);
    return where(x < 0, left, x * (1 - scaled(factor, tail.bell.n)));
  }
};

template <>
struct Of<kGeluGradient> : Description<2, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V gradient, V x) {
    const NormalTail tail(x);
    const V beyond = scaled(tail.factor.nearest(), tail.bell.n);
    const V density = tail.bell.value() * (kLinear / 4);
    return gradient * fused(x, density, where(x < 0, beyond, 1 - beyond));
  }
};

template <>
struct Of<kTanhGelu> : Description<1, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const V a = at_most(x, 8);  // The share is 1 by then.
    const Precise<V> of_square = exact_product(a, a) * Precise<V>::of(kCubic, kRestOfCubic);
    const auto linear = Precise<V>::of(kLinear, kRestOfLinear);
    const auto [sum, lost] = exact_sum(of_square.high, linear.high);
    const auto e = Exponential<V>::of(Precise<V>{sum, lost + (of_square.low + linear.low)} * a);
    return times_share(x, e.factor(), e.n, 1);
  }
};

template <>
struct Of<kTanhGeluGradient> : Description<2, 6> {
  template <class V>
  static MYLIB_INLINE V apply(V gradient, V x) {
    const Logistic share(x * fused(x * x, kCubic, kLinear));
    const V inner_slope = fused(x * x, 3 * kCubic, kLinear);
    return gradient * fused(x * share.slope, inner_slope, share.value);
  }
};

// tanh(softplus(x)) is w / (w + 2), for w = e^x (e^x + 2).
template <>
struct Of<kMish> : Description<1, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const auto e = Exponential<V>::of(at_most(x, kSaturated / 2));
    const Precise<V> factor = e.factor();
    const V unit = unit_of(e.n);
    const auto [sum, lost] = exact_sum(factor.high * unit, splat<V>(2));
    return times_share(x, factor * Precise<V>{sum, fused(factor.low, unit, lost)}, e.n, 2);
  }
};

template <>
struct Of<kMishGradient> : Description<2, 5> {
  template <class V>
  static MYLIB_INLINE V apply(V gradient, V x) {
    const V e = exponential(at_most(x, kSaturated / 2));
    const V w = e * (e + 2);
    const V slope = where(x < kSaturated / 2, 4 * e * (e + 1) / (w + 2), 0);
    return gradient * (fused(x, slope, w) / (w + 2));
  }
};

template <>
struct Of<kSoftplus> : Description<3, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V x, V beta, V threshold) {
    const auto [u, lost] = exact_product(x, beta);
    const V e = Exponential<V>::of(Precise<V>{-abs(u), flip_sign(-lost, sign_bit(u))}).value();
    const V bend = log1p_of_decay(e) / beta;
    return where(u > threshold, x, where(u > 0, x + bend, bend));
  }
};

template <>
struct Of<kDecay> : Description<1, 3> {
  static MYLIB_INLINE auto apply(auto x) { return decay(x); }
};

template <>
struct Of<kLogSigmoid> : Description<2, 4> {
  static MYLIB_INLINE auto apply(auto x, auto its_decay) {
    return at_most(x, 0) - log1p_of_decay(its_decay);
  }
};

template <>
struct Of<kLogAddExp> : Description<2, 7> {
  template <class V>
  static MYLIB_INLINE V apply(V a, V b) {
    return where(a < b, b, a) + log1p_of_decay(decay(where(a == b, 0, a - b)));
  }
};

// Needs both from 0 to 1.
template <>
struct Of<kCrossEntropy> : Description<2, 8> {
  template <class V>
  static MYLIB_INLINE V apply(V p, V target) {
    constexpr double kLeastLog = -100;
    const V of_no = where(p < 1, usual_log1p(-p), kLeastLog);
    const V of_yes = where(p > 0, Logarithm<V>::of(p).parts().nearest(), kLeastLog);
    return fused(target - 1, of_no, -(target * at_least(of_yes, kLeastLog)));
  }
};

template <>
struct Of<kCrossEntropyGradient> : Description<3, 2> {
  static MYLIB_INLINE auto apply(auto gradient, auto p, auto target) {
    return gradient * (p - target) / at_least((1 - p) * p, 1e-12F);
  }
};

template <>
struct Of<kCrossEntropyOfLogits> : Description<3, 7> {
  template <class V>
  static MYLIB_INLINE V apply(V x, V target, V of_positives) {
    const V weight = fused(of_positives - 1, target, 1);
    // The straight parts come first, since they may cancel.
    const V straight = ((1 - target) * x) - (weight * at_most(x, 0));
    return fused(weight, log1p_of_decay(decay(x)), straight);
  }
};

template <>
struct Of<kNormalize> : Description<4, 1> {
  static MYLIB_INLINE auto apply(auto x, auto mean, auto factor, auto bias) {
    return fused(x - mean, factor, bias);
  }
};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Definitions, of_activations) = define_all<Of>();

}  // namespace mylib::map
