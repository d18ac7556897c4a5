#include "mylib/override/layout.h"

namespace mylib::override {
namespace {

// `dim` counts from the end, and may lie before the first.
int64_t size_at(const Tensor& x, int64_t dim) { return dim < -x.dim() ? 1 : x.size(dim); }

// The dimensions that a loop has to step along, from the innermost on.
at::DimVector loop_order(at::IntArrayRef sizes, const auto& stride) {
  at::DimVector order;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (stride(d) != 0 && sizes[d] > 1) order.push_back(d);
  }
  std::ranges::sort(order, {}, stride);
  return order;
}

// The sizes of the reduced dimensions, or of the others, once neighbours have merged.
at::DimVector merged_sizes(const ops::Call& call, const at::DimVector& order, bool reduced) {
  at::DimVector merged;
  int64_t start = 0;
  for (const int64_t d : order) {
    if (is_reduced(call, call.self, d) != reduced) continue;
    const bool apart = merged.empty() || ops::any_input(call, [&](const Tensor& x) {
                         return x.strides()[d] != merged.back() * x.strides()[start];
                       });
    if (apart) {
      merged.push_back(1);
      start = d;
    }
    merged.back() *= call.self.sizes()[d];
  }
  return merged;
}

// A call of the kernel takes the innermost reduced dimension, for the innermost one of results. For
// rows and tiny planes it gathers the results from one that fills a vector. With a single result,
// it takes several long rows. The inputs must have one shape.
reduce::Outline estimate(const ops::Call& call) {
  const at::IntArrayRef first = call.self.strides();
  const at::IntArrayRef second = call.other.defined() ? call.other.strides() : first;
  const at::DimVector order =
      loop_order(call.self.sizes(), [&](int64_t d) { return std::max(first[d], second[d]); });
  const at::DimVector reduced = merged_sizes(call, order, true);
  const at::DimVector kept = merged_sizes(call, order, false);
  const auto fills_a_vector = [](int64_t size) { return size >= reduce::kMinDense; };

  reduce::Outline outline{};
  const int64_t run = reduced.empty() ? 1 : reduced[0];
  if (kept.empty()) {
    outline.per_call = run * (reduced.size() > 1 && fills_a_vector(run) ? reduced[1] : 1);
  } else {
    constexpr int64_t kTinyPlane = 32;
    const bool gathers = is_reduced(call, call.self, order[0]) || run * kept[0] < kTinyPlane;
    const auto* many = gathers ? std::ranges::find_if(kept, fills_a_vector) : kept.end();
    outline.per_call = run * (many == kept.end() ? kept[0] : *many);
  }
  outline.calls = c10::multiply_integers(reduced) * c10::multiply_integers(kept) / outline.per_call;
  return outline;
}

}  // namespace

int64_t elements(const ops::Call& call) {
  if (!call.other.defined() || call.other.sizes() == call.self.sizes()) return call.self.numel();
  double count = 1;  // A bad call's may not fit an integer.
  for (int64_t d = std::max(call.self.dim(), call.other.dim()); d > 0; --d)
    count *= static_cast<double>(std::max(size_at(call.self, -d), size_at(call.other, -d)));
  return static_cast<int64_t>(std::min(count, 0x1p62));
}

bool is_reduced(const ops::Call& call, const Tensor& input, int64_t dim) {
  return call.dims.empty() || std::ranges::any_of(call.dims, [&](int64_t named) {
           return named == dim || named == dim - input.dim();
         });
}

bool repeats_an_input(const ops::Call& call) {
  if (!call.other.defined()) return false;
  const auto moves = [](const Tensor& x, int64_t d) {
    return size_at(x, d) > 1 && x.stride(d) != 0;
  };
  for (int64_t d = std::max(call.self.dim(), call.other.dim()); d > 0; --d) {
    if (moves(call.self, -d) != moves(call.other, -d)) return true;
  }
  return false;
}

bool are_tangled(const ops::Call& call) {
  constexpr int64_t kLeastPlane = 1024;
  constexpr int64_t kLeastElements = 32768;
  if (!call.other.defined() || call.self.sizes() != call.other.sizes()) return false;
  const at::IntArrayRef sizes = call.self.sizes();
  const at::IntArrayRef x = call.self.strides();
  const at::IntArrayRef y = call.other.strides();
  if (x == y) return false;
  const at::DimVector order = loop_order(sizes, [&](int64_t d) { return y[d] == 0 ? 0 : x[d]; });
  const auto in_other = [&](int64_t d) { return y[d]; };
  if (std::ranges::is_sorted(order, {}, in_other)) return false;

  const auto* next = order.begin();
  const auto take_merged = [&] {
    const int64_t start = *next;
    int64_t size = 1;
    while (next != order.end() && x[*next] == size * x[start] && y[*next] == size * y[start])
      size *= sizes[*next++];
    return size;
  };
  int64_t plane = take_merged();
  const auto* innermost_of_other = std::ranges::min_element(order, {}, in_other);
  if (innermost_of_other == next) plane *= take_merged();
  return innermost_of_other >= next || plane < kLeastPlane || call.self.numel() < kLeastElements;
}

InnerLoop::InnerLoop(const ops::Call& call) : item_size(call.self.element_size()) {
  const at::IntArrayRef sizes = call.self.sizes();
  const at::IntArrayRef strides = call.self.strides();
  for (size_t d = 0; d < sizes.size(); ++d) expansion *= strides[d] == 0 ? sizes[d] : 1;
  const at::DimVector order = loop_order(sizes, [&](int64_t d) { return strides[d]; });
  if (order.empty()) return;
  step = strides[order[0]];
  reduced = is_reduced(call, call.self, order[0]);
  for (const int64_t d : order) {
    if (strides[d] != size * step || is_reduced(call, call.self, d) != reduced) break;
    size *= sizes[d];
  }
}

bool is_fragmented(const reduce::Outline& plan, int64_t least_per_call) {
  constexpr int64_t kFewCalls = 4;
  return plan.calls > kFewCalls && plan.per_call < least_per_call;
}

bool falls_apart(const Request& request, int64_t least_per_call) {
  // With fewer elements, a plan adds up to a third to stock's time.
  constexpr int64_t kWorthAPlan = 8192;
  const ops::Call& call = request.call;
  const bool broadcasts = call.other.defined() && call.other.sizes() != call.self.sizes();
  if (call.self.numel() < kWorthAPlan && !broadcasts)
    return is_fragmented(estimate(call), least_per_call);
  return !by_plan(
      request, [=](const reduce::Outline& plan) { return !is_fragmented(plan, least_per_call); });
}

}  // namespace mylib::override
