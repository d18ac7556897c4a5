#include "mylib/loop/overlap.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace mylib::loop {
namespace {

// Looks for integers k[i] in [0, most[i]] for which the sum of k[i] * stride[i] is a given target.
class Equation {
 public:
  void add(int64_t stride, int64_t most) {
    if (stride == 0 || most == 0) return;
    reach_ += stride * most;
    const auto place = std::ranges::lower_bound(terms_, stride, std::greater(), &Term::stride);
    if (place != terms_.end() && place->stride == stride) {
      place->most += most;
    } else {
      terms_.insert(place, {stride, most});
    }
  }

  int64_t reach() const { return reach_; }
  bool solvable(int64_t target) { return search(0, target, reach_); }

 private:
  struct Term {
    int64_t stride;
    int64_t most;
  };

  bool search(size_t i, int64_t target, int64_t reach) {
    if (target < 0 || target > reach) return false;
    if (i == terms_.size() || --budget_ < 0) return true;
    const auto [stride, most] = terms_[i];
    const int64_t rest = reach - (stride * most);
    for (int64_t k = std::min(most, target / stride); k >= 0 && target - (k * stride) <= rest;
         --k) {
      if (search(i + 1, target - (k * stride), rest)) return true;
    }
    return false;
  }

  // Views made by slicing need a few steps. Only as_strided can need so many, a fraction of a
  // second.
  static constexpr int64_t kMostSteps = int64_t{1} << 24;

  std::vector<Term> terms_;  // Largest stride first.
  int64_t reach_ = 0;
  int64_t budget_ = kMostSteps;
};

bool is_empty(const Array& array) { return std::ranges::count(array.sizes, 0) > 0; }

// From the first byte to the last.
int64_t reach_of(const Array& array) {
  int64_t elements = 1;
  for (size_t d = 0; d < array.sizes.size(); ++d)
    elements += array.strides[d] * (array.sizes[d] - 1);
  return (elements * array.item_size) - 1;
}

void add_bytes(Equation& equation, const Array& array) {
  equation.add(1, array.item_size - 1);
  for (size_t d = 0; d < array.sizes.size(); ++d) {
    equation.add(array.strides[d] * array.item_size, array.sizes[d] - 1);
  }
}

}  // namespace

// With strides [2, 1] and a last size of 3, one step along the first dimension is undone by two
// steps back along the second. So for each dimension, this looks for 1 to size - 1 steps forward
// that steps either way along the later dimensions undo.
bool overlaps_itself(const Array& array) {
  if (is_empty(array)) return false;
  for (size_t d = 0; d < array.sizes.size(); ++d) {
    if (array.sizes[d] == 1) continue;
    Equation equation;
    for (size_t later = d + 1; later < array.sizes.size(); ++later) {
      equation.add(array.strides[later], 2 * (array.sizes[later] - 1));
    }
    const int64_t centre = equation.reach() / 2;
    equation.add(array.strides[d], array.sizes[d] - 2);
    if (equation.solvable(centre - array.strides[d])) return true;
  }
  return false;
}

// Counts forward from the first byte of `a` and backward from the last byte of `b`.
bool overlap(const Array& a, const Array& b) {
  if (is_empty(a) || is_empty(b)) return false;
  const int64_t distance =
      reinterpret_cast<int64_t>(b.data) + reach_of(b) - reinterpret_cast<int64_t>(a.data);
  if (distance < 0 || distance > reach_of(a) + reach_of(b)) return false;
  Equation equation;
  add_bytes(equation, b);
  add_bytes(equation, a);
  return equation.solvable(distance);
}

}  // namespace mylib::loop
