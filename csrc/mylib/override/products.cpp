#include "mylib/override/products.h"

#include "mylib/ops/pairwise/problem.h"
#include "mylib/ops/tensors.h"

namespace mylib::override {

bool concerns_product(Level level, const Tensor& a, const Tensor& b) {
  if (!ops::is_plain(a) || !ops::is_plain(b) || a.dim() != 2 || b.dim() != 2) return false;
  const int64_t width = a.size(1);
  if (a.size(0) > pairwise::kFewFactors || width != b.size(0) || width > pairwise::kWidestProduct)
    return false;
  if (a.scalar_type() != at::kFloat || b.stride(0) != 1) return false;
  if (level == Level::kAlways) return true;
  // Stock's float32 sums are quicker while the matrix is in the cache, and for one vector it reads
  // that about as fast as we do. Our sums must repay their last steps, and the vectors stay in L1.
  constexpr int64_t kBeyondCache = int64_t{8} << 20;  // In elements.
  constexpr int64_t kLeastWidth = 96;
  constexpr int64_t kMostWidth = 1024;
  return a.size(0) > 1 && kLeastWidth <= width && width <= kMostWidth &&
         b.numel() >= kBeyondCache && b.stride(1) >= width;
}

Request of_product(const Tensor& a, const Tensor& b) { return ops::Call{.self = a, .other = b}; }

Attempt run_product(Level /*level*/, const Request& request) {
  const Tensor& a = request.call.self;
  const Tensor& b = request.call.other;
  const Tensor result = ops::new_result(a, {a.size(0), b.size(1)}, at::kFloat, true);
  const std::array across{b.stride(1), b.stride(0)};
  pairwise::products({{},
                      a.size(1),
                      {ops::readable(a), Type::kF32, a.size(0), a.strides()},
                      {ops::readable(b), Type::kF32, b.size(1), across}},
                     result.mutable_data_ptr<float>());
  return ops::Results{result};
}

}  // namespace mylib::override
