// Which selections the default set takes.
#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"
#include "mylib/override/selections.h"

namespace mylib::override {
namespace {

// Stock's comparisons branch, and are quick wherever the core guesses those right: on input that is
// in order, and on a tensor so small that it remembers them from the last call.
constexpr int64_t kRemembered = 16384;

// Without the copies in an expanded tensor, which are as easy to remember.
int64_t distinct_elements(const Tensor& x) {
  int64_t count = 1;
  for (int64_t d = 0; d < x.dim(); ++d) count *= x.stride(d) == 0 ? 1 : x.size(d);
  return count;
}

constexpr int64_t kShortRow = 16;

// Too long for our networks to be much quicker than that, and too short to repay our steps for a
// row.
bool has_middling_rows(const ops::Call& call) {
  constexpr int64_t kLong = 256;
  return kShortRow < row_length(call) && row_length(call) < kLong;
}

// Such keys fill only half as many lanes.
bool has_wide_keys(const ops::Call& call) { return call.self.element_size() == sizeof(int64_t); }

constexpr int64_t kLookedAt = 12;

// Whether the first row begins constant, rising or falling, as noise almost never does.
bool begins_in_order(const ops::Call& call) {
  std::array<double, kLookedAt> first{};
  const Tensor& x = call.self;
  const copy::View row{const_cast<char*>(ops::readable(x)),
                       ops::type_of(x),
                       {x.stride(call.dims[0]) * x.element_size()}};
  copy::to_buffer({reinterpret_cast<char*>(first.data()), Type::kF64, first.size()}, row,
                  {first.size(), 1, 1});
  return std::ranges::is_sorted(first) || std::ranges::is_sorted(first, std::greater());
}

// Stock's median along dense rows ends at the first NaN of each, before we have taken a sample.
bool begins_with_nan(const ops::Call& call) {
  constexpr int64_t kLeastElements = 4096;
  constexpr int64_t kShareLookedAt = 16;
  const Tensor& x = call.self;
  if (!x.is_floating_point() || x.numel() < kLeastElements || call.dims.empty() ||
      x.stride(call.dims[0]) != 1)
    return false;
  const std::array size{std::min(row_length(call), x.numel() / kShareLookedAt)};
  const std::array stride{int64_t{1}};
  reduce::Array start = ops::to_read(x);
  start.sizes = size;
  start.strides = stride;
  bool equals_itself = false;
  reduce::all_equal({size, 0, {start, start}, {}, {}}, equals_itself);
  return !equals_itself;
}

}  // namespace

bool wins_at_topk(const Request& request) {
  constexpr int64_t kLeast = 2048;
  const ops::Call& call = request.call;
  const int64_t length = row_length(call);
  const double share = static_cast<double>(kK(call)) / static_cast<double>(length);
  // We always sort. Up to the second share, stock only scans a row, with a heap.
  constexpr double kFew = 1.0 / 16;
  constexpr double kScanned = 1.0 / 64;
  if (call.self.numel() < kLeast || (share > kFew && !kSorted(call))) return false;
  if (has_middling_rows(call)) {
    return distinct_elements(call.self) >= kRemembered &&
           !(has_wide_keys(call) && share <= kScanned) && !begins_in_order(call);
  }
  const bool is_short = length <= kShortRow;
  if (is_short || (share <= kFew && !has_wide_keys(call))) return true;
  return distinct_elements(call.self) >= (has_wide_keys(call) ? 4 : 1) * kRemembered;
}

bool wins_at_sort(const Request& request) {
  constexpr int64_t kSmall = 256;  // Stock's call is then mostly its setting up.
  constexpr int64_t kInNetworks = 32;
  // Beyond this our scratch would be more than stock's, unless the keys fit into the indices.
  constexpr int64_t kLongRow = 65536;
  const ops::Call& call = request.call;
  const Tensor& x = call.self;
  const int64_t length = row_length(call);
  // Stock compares integers quickly, and has a radix sort for a long vector of them.
  const bool gains_much = x.is_floating_point() && distinct_elements(x) >= kRemembered;
  // Only that is worth another order of equal values. For short rows, stock's sort is stable too.
  if (!kStable(call) && length > kShortRow && !gains_much) return false;
  if (x.numel() <= kSmall) return true;
  if (x.stride(call.dims[0]) == 0) return false;  // Stock knows that such rows are in order.
  if (length > kInNetworks && !gains_much) return false;
  if (length > kLongRow && (has_wide_keys(call) || (x.dim() > 1 && x.stride(call.dims[0]) != 1)))
    return false;
  return length > 1 && (length < kLookedAt || !begins_in_order(call));
}

bool wins_at_rank(const Request& request) {
  const ops::Call& call = request.call;
  const int64_t elements = distinct_elements(call.self);
  // Stock's median reads past the end of such a row, and we read one element.
  if (!call.dims.empty() && call.self.stride(call.dims[0]) == 0) return true;
  if (has_middling_rows(call) && !call.dims.empty())
    return elements >= kRemembered && !(has_wide_keys(call) && begins_in_order(call));
  return row_length(call) <= kShortRow || !has_wide_keys(call) || elements >= 2 * kRemembered;
}

bool wins_at_median(const Request& request) {
  return wins_at_rank(request) && (kIgnoreNan(request.call) || !begins_with_nan(request.call));
}

// Stock's one sort serves any number of quantiles, and we put their ranks in order first.
bool wins_at_quantile(const Request& request) {
  const int64_t few = kIgnoreNan(request.call) ? 64 : 512;  // NaNs give each row ranks of its own.
  constexpr int64_t kElementsPerQuantile = 16;
  const Tensor& q = request.call.other;
  return !q.defined() ||
         q.numel() <= std::max(few, row_length(request.call) / kElementsPerQuantile);
}

// We read a large tensor twice, as stock does. If its elements are far apart, that is all the time.
bool wins_at_nonzero(const Request& request) {
  constexpr int64_t kReadOnce = int64_t{1} << 22;
  constexpr int64_t kNear = 16;  // In bytes.
  const Tensor& x = request.call.self;
  return x.numel() <= kReadOnce || x.is_contiguous() || x.stride(-1) * x.element_size() <= kNear;
}

}  // namespace mylib::override
