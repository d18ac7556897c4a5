// A NaN decides a median or an extreme, so rows that have one early need not be read further.
#include <atomic>

#include "mylib/order/picks.h"
#include "mylib/order/results.h"

namespace mylib::order {
namespace {

// T is the signed integer of an element's size.
template <class T>
class NanFinder {
 public:
  NanFinder(Type type, int64_t stride, int64_t reach)
      : type_(type), stride_(stride), reach_(reach), infinity_(infinity_bits(type)) {}

  // The place of the first, or -1 if it is out of reach.
  int64_t operator()(const char* row) const {
    // So few are looked at sooner than a kernel is called.
    constexpr int64_t kOneByOne = 16;
    const int64_t end = stride_ == sizeof(T) ? std::min(reach_, kOneByOne) : reach_;
    for (int64_t i = 0; i < end; ++i) {
      if ((item_at<T>(row + (i * stride_), 0) & kMagnitude) > infinity_) return i;
    }
    if (end == reach_) return -1;
    Search search{nans_of(type_), 0};
    for (int64_t at = end; at < reach_ && !search.done(); at *= 8)
      search.look(row + (at * stride_), {at, std::min(8 * at, reach_)});
    return search.place;
  }

 private:
  static constexpr T kMagnitude = std::numeric_limits<T>::max();
  Type type_;
  int64_t stride_;
  int64_t reach_;
  T infinity_;
};

}  // namespace

bool pick_first_nans(const Problem& problem, size_t dim, int64_t reach) {
  const Array& input = problem.input;
  if (!is_floating(input.type) || input.sizes.empty()) return false;
  std::atomic<bool> all = true;
  with_item_type(input.type, [&]<class T>() {
    const NanFinder<T> find(input.type, input.strides[dim] * input.item_size,
                            input.strides[dim] == 0 ? 1 : std::min(reach, input.sizes[dim]));
    all = find(input.data) >= 0;
    if (!all) return;
    Rows rows(problem);
    const Output output(problem);
    rows.group(rows.count);
    rows.share(false, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last && all; ++i) {
        bool found = true;
        rows.for_each_row(rows.band(i), [&](int64_t /*row*/, int64_t from, int64_t to) {
          const int64_t place = found ? find(rows.data + from) : -1;
          found = place >= 0;
          if (!found) return;
          output.indices[to] = place;
          put_item(output.values, to, item_at<T>(rows.data + from + (place * rows.stride()), 0));
        });
        if (!found) all = false;
      }
    });
  });
  return all;
}

}  // namespace mylib::order
