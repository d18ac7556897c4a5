// Which comparisons, arithmetic and choices the default set takes.
#include <ATen/ExpandUtils.h>

#include "mylib/override/copies.h"
#include "mylib/override/elementwise.h"

namespace mylib::override {
namespace {

// Stock is through fewer elements before we have made the iterator and cut it into pieces.
constexpr int64_t kLeastMapped = 16384;

// The innermost loop that ATen makes for some tensors.
struct StocksLoop {
  int64_t elements = 0;  // In all loops. 0 if the tensors do not broadcast.
  int64_t length = 1;
  int64_t item_size = 1;  // The greatest, of the tensors that have dimensions.
  // Whether some tensor...
  bool is_constant = false;    // ...has one element for the whole loop.
  bool has_gaps = false;       // ...has gaps between its elements.
  bool is_repeated = false;    // ...has the same ones in the next loop.
  bool is_cropped = false;     // ...has a gap before those of the next loop.
  bool is_transposed = false;  // ...has gaps, but is dense along another dimension.

  explicit StocksLoop(std::initializer_list<const Tensor*> tensors) {
    at::DimVector sizes((*tensors.begin())->sizes());
    for (const Tensor* x : tensors) {
      if (x->dim() > 0) item_size = std::max(item_size, x->element_size());
      if (at::is_expandable_to(x->sizes(), sizes)) continue;
      if (!at::are_expandable(sizes, x->sizes())) return;
      sizes = at::infer_size_dimvector(sizes, x->sizes());
    }
    if (std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies()) > 0x1p62) return;
    elements = c10::multiply_integers(sizes);
    c10::SmallVector<at::DimVector, 3> strides;
    for (const Tensor* x : tensors) strides.push_back(broadcast_strides(*x, sizes));
    follow(sizes, strides);
  }

 private:
  void follow(at::IntArrayRef sizes, c10::ArrayRef<at::DimVector> strides) {
    // As in ATen, the first tensor that moves along both dimensions decides their order.
    const auto is_inside = [&](int64_t d, int64_t other) {
      for (const at::DimVector& of : strides) {
        if (of[d] != 0 && of[other] != 0) return of[d] < of[other];
      }
      return d > other;
    };
    at::DimVector left;
    for (int64_t d = 0; d < std::ssize(sizes); ++d) {
      if (sizes[d] > 1) left.push_back(d);
    }
    const auto take_innermost = [&] {
      auto* const found = std::ranges::min_element(left, is_inside);
      const int64_t d = *found;
      left.erase(found);
      return d;
    };
    if (left.empty()) return;
    const int64_t inner = take_innermost();
    for (const at::DimVector& of : strides) {
      is_constant = is_constant || of[inner] == 0;
      has_gaps = has_gaps || of[inner] > 1;
      for (const int64_t d : left) is_transposed = is_transposed || (of[inner] > 1 && of[d] == 1);
    }
    for (length = sizes[inner]; !left.empty();) {
      const int64_t d = take_innermost();
      const auto follows = [&](const at::DimVector& of) { return of[d] == length * of[inner]; };
      if (std::ranges::all_of(strides, follows)) {
        length *= sizes[d];
        continue;
      }
      for (const at::DimVector& of : strides) {
        is_repeated = is_repeated || (of[inner] == 1 && of[d] == 0);
        is_cropped = is_cropped || (of[inner] == 1 && of[d] > length);
      }
      return;
    }
  }
};

// Stock's vector loop takes 64 bytes at a time, of dense or constant operands. It does the rest one
// element at a time, which for a half type means two conversions in software.
bool wins_at_arithmetic(const StocksLoop& loop) {
  if (loop.elements < 2 * kLeastMapped) return false;
  const int64_t bytes = loop.length * loop.item_size;
  if (loop.item_size == 2) return bytes < 64 || loop.has_gaps;
  if (loop.has_gaps) return loop.is_transposed && bytes <= 16;
  if (loop.is_repeated) return loop.item_size == 4 ? bytes < 64 : bytes <= 32;
  return bytes <= (loop.is_cropped ? 8 : 16);
}

// The commonest broadcasts, of a bias or of a number for each row or plane, told at a glance.
bool has_long_loops(const Tensor& x, const Tensor& other) {
  constexpr int64_t kLong = 32;
  if (x.strides().back() != 1) return false;
  if (other.sizes().back() > 1) return x.sizes().back() >= kLong && other.strides().back() == 1;
  int64_t length = x.sizes().back();
  for (int64_t d = -2; d >= -x.dim() && x.stride(d) == length; --d) {
    if (d >= -other.dim() && other.size(d) > 1) break;
    length *= x.size(d);
  }
  return length >= kLong;
}

bool have_one_dense_layout(const Tensor& a, const Tensor& b) {
  return a.sizes() == b.sizes() && a.strides() == b.strides() && a.is_non_overlapping_and_dense();
}

}  // namespace

bool concerns_elements(Level level, std::initializer_list<const Tensor*> inputs) {
  double most = 1;  // They may all broadcast against each other.
  for (const Tensor* x : inputs) {
    if (!ops::is_plain(*x)) return false;
    most *= static_cast<double>(x->numel());
  }
  if (level == Level::kAlways) return true;
  if (most < kLeastMapped) return false;
  const Tensor& first = **inputs.begin();
  const auto adds_nothing = [&](const Tensor* x) {
    return at::is_expandable_to(x->sizes(), first.sizes());
  };
  return first.numel() >= kLeastMapped || !std::ranges::all_of(inputs, adds_nothing);
}

bool concerns_comparison(Level level, const Tensor& self, const Tensor& other) {
  return concerns_elements(level, {&self, &other}) &&
         (level == Level::kAlways || self.itemsize() > 1 || other.itemsize() > 1 ||
          !have_one_dense_layout(self, other));
}

bool concerns_where(Level level, const Tensor& mask, const Tensor& self, const Tensor& other) {
  return concerns_elements(level, {&self, &other, &mask});
}

bool is_awkward_arithmetic(Level level, const Tensor& self, const Tensor& other) {
  if (level == Level::kOff || !concerns_elements(level, {&self, &other})) return false;
  // A half type takes a lone number of another dtype without rounding it first.
  if (self.dtype() != other.dtype() || !self.is_floating_point() || self.numel() <= 1 ||
      other.numel() <= 1)
    return false;
  if (have_one_dense_layout(self, other)) return false;
  if (level == Level::kAlways) return true;
  if (has_long_loops(self, other) || has_long_loops(other, self)) return false;
  return wins_at_arithmetic(StocksLoop({&self, &other}));
}

// Stock makes bools in a scalar loop, which its compiler vectorises for dense bytes alone.
bool wins_at_comparison(const Request& request) {
  constexpr int64_t kBytesInVector = 32;
  const ops::Call& call = request.call;
  const StocksLoop loop({&call.self, &call.tensors.front()});
  if (loop.elements < kLeastMapped * (loop.item_size == 8 ? 2 : 1)) return false;
  if (loop.has_gaps)
    return !loop.is_transposed && loop.item_size <= 2 && loop.elements >= 4 * kLeastMapped;
  return loop.item_size > 1 || loop.is_constant || loop.length < kBytesInVector;
}

// Stock branches at each element.
bool wins_at_choice(const Request& request) {
  const ops::Call& call = request.call;
  const StocksLoop loop({&call.per_sample, &call.tensors.front(), &call.self});
  return loop.elements >= kLeastMapped * (loop.item_size == 8 ? 4 : 1) &&
         (!loop.has_gaps || (loop.item_size == 1 && !loop.is_transposed));
}

}  // namespace mylib::override
