// Which calls of cdist and pdist the default set takes.
#include "mylib/override/distances.h"
#include "mylib/override/range.h"

namespace mylib::override {
namespace {

// All 0 for a call with bad arguments.
struct PairSizes {
  int64_t left = 0;  // Rows.
  int64_t right = 0;
  int64_t width = 0;
  int64_t matrices = 0;

  explicit PairSizes(const ops::Call& call) {
    const Tensor& a = call.self;
    const Tensor& b = call.other;
    if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) return;
    left = a.size(-2);
    right = b.size(-2);
    width = a.size(-1);
    matrices = std::max(a.numel() / left, b.numel() / right) / width;
  }

  int64_t fewer() const { return std::min(left, right); }
  // In one matrix.
  double pairs() const { return static_cast<double>(left) * static_cast<double>(right); }
};

// Wider rows may be read where they lie, once for each few pairs.
constexpr int64_t kWidest = 2048;

// These orders are taken only after a look at all elements.
bool needs_finite_input(double p) { return p == 0 || std::isinf(p); }

// Stock calls pow for the others.
bool has_simple_terms(double p) { return needs_finite_input(p) || p == 1 || p == 2; }

}  // namespace

// Our products are in float64, and so take twice as long as stock's. But stock first makes four
// passes over its inputs, one fewer over the second, and then two over the result.
bool wins_at_product_distances(const Request& request) {
  constexpr double kPairsInBatch = 48;  // What repays our steps for each matrix.
  constexpr double kSmallCall = 4e5;    // Stock's is then mostly the calls of a dozen operators.
  constexpr int64_t kWide = 256;
  constexpr int64_t kFewRows = 16;
  constexpr int64_t kBeyondCache = int64_t{32} << 20;  // In bytes.
  const ops::Call& call = request.call;
  const PairSizes sizes(call);
  const at::ScalarType dtype = call.self.scalar_type();
  // Such a call would mostly be handed on after all, for the sake of stock's gradient.
  if (at::isReducedFloatingType(dtype) && may_be_differentiated(call)) return false;
  // So would points on a line, of which some are always close.
  if (dtype == at::kHalf && sizes.width == 1) return false;
  if (sizes.matrices > 1 && sizes.pairs() < kPairsInBatch) return sizes.pairs() <= 4;
  if (sizes.width > kWidest) return sizes.fewer() <= 3;
  const double terms = static_cast<double>(sizes.matrices) *
                       static_cast<double>(std::max<int64_t>(sizes.fewer(), 4)) *
                       static_cast<double>(std::max(sizes.left, sizes.right)) *
                       static_cast<double>(sizes.width + 16);
  // Float64 has no exact products, and its differences take more steps.
  if (terms <= kSmallCall / (dtype == at::kDouble ? 2 : 1)) return true;
  // Stock's product is then at its cheapest, and our roots cost the same as ever.
  if (sizes.width == 1) return false;
  // Stock's passes over wide rows are quick while those are in the cache.
  const int64_t bytes = std::max(call.self.numel(), call.other.numel()) * call.self.element_size();
  if (sizes.fewer() <= kFewRows && sizes.width >= kWide && bytes >= kBeyondCache) return true;
  if (dtype == at::kDouble) {
    if (sizes.width <= 8) return true;
    if (sizes.right <= kFewRows) return sizes.right > 1 || sizes.width < kWide;
    return sizes.left <= kFewRows && sizes.left > 1 && sizes.width < kWide;
  }
  if (sizes.right <= kFewRows || (sizes.left <= kFewRows && sizes.width <= 8)) return true;
  return sizes.width <= 3 || sizes.left <= 3;
}

// Stock takes one pair at a time, in a scalar loop. We gain where pairs or columns fill vectors.
bool wins_at_cdist(const Request& request) {
  constexpr int64_t kLongRow = 64;
  const PairSizes sizes(request.call);
  const double p = kOrd(request.call);
  if (sizes.width > kWidest &&
      (request.call.self.stride(-1) > 1 || request.call.other.stride(-1) > 1))
    return false;
  if (needs_finite_input(p)) return sizes.fewer() >= 8 && sizes.pairs() >= 2048;
  // Padding costs a power for each of its elements too.
  if (p != std::floor(p) && sizes.fewer() > 2) return sizes.fewer() >= 6 && sizes.pairs() >= 400;
  if (sizes.pairs() < (sizes.matrices > 1 ? 256 : 64)) return false;
  return sizes.fewer() > 2 ||
         (request.call.self.scalar_type() == at::kFloat && sizes.width >= kLongRow);
}

// Stock takes a row in vectors of 32 bytes, and is slow at a last one that is not full.
bool wins_at_pdist(const Request& request) {
  constexpr int64_t kStocksVector = 32;
  constexpr int64_t kLongRow = 64;
  const Tensor& x = request.call.self;
  const double p = kOrd(request.call);
  const int64_t rows = x.size(0);
  const int64_t width = x.size(1);
  if (!has_simple_terms(p)) return rows >= (p == std::floor(p) ? 16 : 200);
  if (width > 1 && width < kLongRow && width * x.element_size() % kStocksVector != 0)
    return rows >= 64;
  if (x.scalar_type() == at::kDouble) return rows >= 200 && width > 1 && width <= 2 * kLongRow;
  return p == 2 && rows >= 512 && width >= 16 && width <= 2048;
}

}  // namespace mylib::override
