#include "mylib/reduce/entries/cosine.h"
#include "mylib/reduce/definitions/range.h"
#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"

namespace mylib::reduce {
namespace {

template <class V>
MYLIB_INLINE V within_one(V cosine) {
  const V one = V{} + 1;
  return cosine > one ? one : (cosine < -one ? -one : cosine);
}

// a.b, a.a and b.b.
struct Products : Sums<2, 3> {
  using Types = FloatAndByteTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto a, auto b) {
    context.add_product(sums[0], a, b);
    context.add_product(sums[1], a, a);
    context.add_product(sums[2], b, b);
  }
  // The cosine, for inputs whose sums can be multiplied. The parameter is eps squared.
  static MYLIB_INLINE auto project(const State<Vec<double>>& sums, double least) {
    const auto clamped = [&](int k) MYLIB_LAMBDA {
      return sums[k] < least ? splat<Vec<double>>(least) : sums[k];
    };
    return std::array{within_one(sums[0] / square_root(clamped(1) * clamped(2)))};
  }
};

struct ScaledProducts : Sums<2, 3> {
  static constexpr int kCoefficients = 2;
  static constexpr bool kMinor = true;
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto a, auto b) {
    const auto& [scale_of_a, scale_of_b] = context.coefficients;
    Products::add(sums, context, a * scale_of_a, b * scale_of_b);
  }
};

// Minus the greatest size of each input.
struct GreatestSizes : Minima<2, 2> {
  static constexpr bool kMinor = true;
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& least, const auto& /*context*/, auto a, auto b) {
    least = {minimum(least[0], -abs(a)), minimum(least[1], -abs(b))};
  }
};

// The products of the inputs, each input times a power of two that keeps them in range.
struct Angle {
  // A rescaled input reaches 2^400, as high as its sum of squares allows. That keeps the small
  // terms of a.b, which for a = [1, 1e-154, 0] and b = [0, 1e-154, 1] are all that it has.
  static constexpr int kGreatestExponent = 400;

  States products;
  std::array<double*, 2> scale;
  double eps;

  Angle(Passes& passes, double least_norm)
      : products(passes.reduce(kReduce<Products>)), eps(least_norm) {
    for (double*& each : scale) each = passes.filled(1);
    if (passes.input_type != Type::kF64) return;
    const double* doubtful = passes.where([&](int64_t i) {
      return is_out_of_range(products[0][i]) || is_out_of_range(products[1][i]) ||
             is_out_of_range(products[2][i]);
    });
    if (doubtful == nullptr) return;
    const States sizes = passes.reduce(kReduce<GreatestSizes>);
    for (int64_t i = 0; i < passes.size; ++i) {
      if (doubtful[i] == 0) continue;
      for (const int k : {0, 1}) scale[k][i] = scale_for(sizes[k][i], kGreatestExponent);
    }
    // Zeros are in doubt too, but have no scale.
    const double* scaled =
        passes.where([&](int64_t i) { return scale[0][i] != 1 || scale[1][i] != 1; });
    if (scaled != nullptr)
      passes.redo(scaled, products, kReduce<ScaledProducts>, {scale[0], scale[1]});
  }

  double norm(int k, int64_t i) const { return std::sqrt(products[1 + k][i]); }
  double clamped_norm(int k, int64_t i) const { return std::max(norm(k, i), eps * scale[k][i]); }
  double cosine(int64_t i) const {
    return products[0][i] / clamped_norm(0, i) / clamped_norm(1, i);
  }
  Norms norms(Passes& passes, int k) const {
    return {passes.each([&](int64_t i) { return norm(k, i); }), scale[k]};
  }
};

void write_cosine(const Problem& problem, double eps) {
  // Like the elements of the narrower types, such an eps has a fourth power in range.
  constexpr double kModerate = 0x1p250;
  const bool moderate = eps == 0 || (1 / kModerate < eps && eps < kModerate);
  if (moderate && input_type_of(problem) != Type::kF64 && count_of(problem) > 0)
    return write_projected(problem, kReduce<Products>, {}, eps * eps);
  for_each_group(problem, [eps](Passes& passes) {
    const Angle angle(passes, eps);
    passes.write(0, passes.each([&](int64_t i) {
      return passes.count == 0 ? 0.0 : within_one(angle.cosine(i));
    }));
  });
}

// Each input times two factors, summed.
struct Blend : Description<2> {
  static constexpr int kCoefficients = 4;
  using Types = FloatTypes;
  static MYLIB_INLINE auto apply(const auto& context, auto a, auto b) {
    const auto& [a_first, a_second, b_first, b_second] = context.coefficients;
    return (a * a_first * a_second) + (b * b_first * b_second);
  }
};

// The slope along one input is (the other's direction - cosine x its own direction) / its norm. As
// in torch, the clamp at eps changes the value of a norm and not its slope.
void map_cosine_gradient(const Problem& problem, double eps) {
  for_each_group(problem, [eps](Passes& passes) {
    const Angle angle(passes, eps);
    const double* gradient = passes.read(0);
    const std::array norms{angle.norms(passes, 0), angle.norms(passes, 1)};
    const std::array inverse{Reciprocals(passes, norms[0], eps),
                             Reciprocals(passes, norms[1], eps)};
    const double* along = passes.each([&](int64_t i) { return -angle.cosine(i) * gradient[i]; });
    for (const int own : {0, 1}) {
      const int other = 1 - own;
      const Reciprocals unclamped(passes, norms[own], 0);
      Coefficients coefficients{};
      coefficients[2 * own] =
          passes.each([&](int64_t i) { return norms[own].scaled[i] == 0 ? 0 : unclamped.most[i]; });
      coefficients[(2 * own) + 1] = passes.each([&](int64_t i) {
        return inverse[own].times(along[i] * (norms[own].scaled[i] == 0 ? 1 : unclamped.rest[i]),
                                  i);
      });
      coefficients[2 * other] = inverse[other].most;
      coefficients[(2 * other) + 1] = passes.each(
          [&](int64_t i) { return inverse[own].times(gradient[i] * inverse[other].rest[i], i); });
      passes.map(own, kMap<Blend>, coefficients);
    }
  });
}

// The gradient less its part along the input, over the norm. Below eps the norm is a constant.
void map_direction_gradient(const Problem& problem, double eps) {
  for_each_group(problem, [eps](Passes& passes) {
    const Angle angle(passes, eps);
    const Norms norms = angle.norms(passes, 0);
    const Reciprocals inverse(passes, norms, eps);
    const double* along = passes.each([&](int64_t i) {
      const double norm = norms.scaled[i];
      const double part = -angle.products[0][i] / norm / angle.scale[1][i];
      const bool is_constant = norm == 0 || norm < eps * norms.scale[i];
      return is_constant ? 0 : inverse.times(part * inverse.rest[i], i);
    });
    passes.map(0, kMap<Blend>, {inverse.most, along, inverse.most, inverse.rest});
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(cosine) = write_cosine;
MYLIB_DEFINE_PER_ISA(cosine_gradient) = map_cosine_gradient;
MYLIB_DEFINE_PER_ISA(direction_gradient) = map_direction_gradient;

}  // namespace mylib::reduce
