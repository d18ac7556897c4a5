#include "mylib/reduce/definitions/range.h"
#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"
#include "mylib/reduce/reduce.h"

namespace mylib::kernels {
namespace {

// a.b, a.a and b.b.
struct Products : Sums<2, 3> {
  using Types = FloatAndByteTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto a, auto b) {
    context.add_product(sums[0], a, b);
    context.add_product(sums[1], a, a);
    context.add_product(sums[2], b, b);
  }
};

struct ScaledProducts : Sums<2, 3> {
  static constexpr int kParams = 2;
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto a, auto b) {
    Products::add(sums, context, a * context.param[0], b * context.param[1]);
  }
};

// Minus the greatest size of each input.
struct GreatestSizes : Minima<2, 2> {
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& least, const auto& /*context*/, auto a, auto b) {
    least = {minimum(least[0], -abs(a)), minimum(least[1], -abs(b))};
  }
};

// The products of the inputs, each input times a power of two that keeps them in range.
struct Angle {
  States products;
  std::array<double*, 2> scale;
  double eps;

  explicit Angle(Group& group) : products(group.reduce(kReduce<Products>)), eps(group.options.eps) {
    for (double*& each : scale) each = group.filled(1);
    if (group.input_type != Type::kF64) return;
    const double* doubtful = group.where([&](int64_t i) {
      return is_out_of_range(products[0][i]) || is_out_of_range(products[1][i]) ||
             is_out_of_range(products[2][i]);
    });
    if (doubtful == nullptr) return;
    const States sizes = group.reduce(kReduce<GreatestSizes>);
    for (int64_t i = 0; i < group.size; ++i) {
      if (doubtful[i] == 0) continue;
      // As high as is safe, so that a.b keeps small terms when the large elements do not meet.
      for (const int k : {0, 1}) scale[k][i] = scale_for(sizes[k][i], 400);
    }
    group.redo(doubtful, products, kReduce<ScaledProducts>, {scale[0], scale[1]});
  }

  double norm(int k, int64_t i) const { return std::sqrt(products[1 + k][i]); }
  double clamped_norm(int k, int64_t i) const { return std::max(norm(k, i), eps * scale[k][i]); }
  double cosine(int64_t i) const {
    return products[0][i] / clamped_norm(0, i) / clamped_norm(1, i);
  }
  Norms norms(Group& group, int k) const {
    return {group.each([&](int64_t i) { return norm(k, i); }), scale[k]};
  }
};

void write_cosine(Group& group) {
  const Angle angle(group);
  group.write(0, group.each([&](int64_t i) {
    const double cosine = angle.cosine(i);
    return group.count == 0 ? 0.0 : (cosine > 1 ? 1.0 : (cosine < -1 ? -1.0 : cosine));
  }));
}

// Each input times two factors, summed.
struct Blend : Description<2> {
  static constexpr int kParams = 4;
  using Types = FloatTypes;
  static MYLIB_INLINE auto apply(const auto& context, auto a, auto b) {
    return (a * context.param[0] * context.param[1]) + (b * context.param[2] * context.param[3]);
  }
};

// The slope along one input is (the other's direction - cosine x its own direction) / its norm. As
// in torch, the clamp at eps changes the value of a norm and not its slope.
void map_cosine_gradient(Group& group) {
  const Angle angle(group);
  const double* gradient = group.read(0);
  const std::array norms{angle.norms(group, 0), angle.norms(group, 1)};
  const std::array inverse{Reciprocals(group, norms[0], angle.eps),
                           Reciprocals(group, norms[1], angle.eps)};
  const double* along = group.each([&](int64_t i) { return -angle.cosine(i) * gradient[i]; });
  for (const int own : {0, 1}) {
    const int other = 1 - own;
    const Reciprocals unclamped(group, norms[own], 0);
    Params params;
    params[2 * own] =
        group.each([&](int64_t i) { return norms[own].scaled[i] == 0 ? 0 : unclamped.most[i]; });
    params[(2 * own) + 1] = group.each([&](int64_t i) {
      return inverse[own].times(along[i] * (norms[own].scaled[i] == 0 ? 1 : unclamped.rest[i]), i);
    });
    params[2 * other] = inverse[other].most;
    params[(2 * other) + 1] = group.each(
        [&](int64_t i) { return inverse[own].times(gradient[i] * inverse[other].rest[i], i); });
    group.map(own, kMap<Blend>, params);
  }
}

// The gradient less its part along the input, over the norm. Below eps the norm is a constant.
void map_normalize_gradient(Group& group) {
  const Angle angle(group);
  const Norms norms = angle.norms(group, 0);
  const Reciprocals inverse(group, norms, angle.eps);
  const double* along = group.each([&](int64_t i) {
    const double norm = norms.scaled[i];
    const double part = -angle.products[0][i] / norm / angle.scale[1][i];
    const bool is_constant = norm == 0 || norm < angle.eps * norms.scale[i];
    return is_constant ? 0 : inverse.times(part * inverse.rest[i], i);
  });
  group.map(0, kMap<Blend>, {inverse.most, along, inverse.most, inverse.rest});
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, cosine) = write_cosine;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, cosine_gradient) = map_cosine_gradient;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, normalize_gradient) = map_normalize_gradient;

}  // namespace mylib::kernels
