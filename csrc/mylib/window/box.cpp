#include "mylib/window/box.h"

#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/parallel/runtime.h"

namespace mylib::window {

Shape sizes_of(const Tile& tile) {
  Shape sizes;
  std::ranges::transform(tile, sizes.begin(), &Span::count);
  return sizes;
}

Box Box::of(const Array& array, size_t kept) {
  Box box{array.data, array.type, {1, 1, 1, 1, 1}};
  for (size_t d = 0; d < array.sizes.size(); ++d) {
    const size_t own = d < kept ? d : d + kRank - array.sizes.size();
    box.sizes[own] = array.sizes[d];
    box.strides[own] = array.strides[d];
  }
  return box;
}

Box Box::dense(char* data, Type type, const Shape& sizes, const Order& order) {
  Box box{data, type, sizes};
  int64_t stride = 1;
  for (const size_t d : order) box.strides[d] = std::exchange(stride, stride * sizes[d]);
  return box;
}

Box Box::part(const Tile& tile) const {
  Box box{data, type, sizes_of(tile), strides};
  for (size_t d = 0; d < kRank; ++d) box.data += tile[d].first * step(d);
  return box;
}

Order Box::order() const {
  Order dims = kPlanar;
  loop::order(dims, [&](size_t a, size_t b) {
    return loop::compare<1>({.stride = {strides[a]}}, {.stride = {strides[b]}});
  });
  return dims;
}

void move(const Box& to, const Box& from) {
  const copy::Problem problem{to.array(), from.array()};
  if (to.type == from.type) return copy::rearrange(problem);
  detail::run_alone([&] { copy::copy_as(problem); });
}

Weights::Weights(std::span<const double> numbers, Type type) {
  if (type == Type::kF32) numbers_.emplace<std::vector<float>>();
  if (type == Type::kI16) numbers_.emplace<std::vector<int16_t>>();
  std::visit([&](auto& all) { all.assign(numbers.begin(), numbers.end()); }, numbers_);
}

Box Buffer::dense(Type type, const Shape& sizes, const Order& order) {
  reserve(count_of(sizes) * size_of(type));
  return Box::dense(data_, type, sizes, order);
}

void Buffer::reserve(int64_t bytes) {
  constexpr int64_t kSlack = int64_t{2} * detail::kCacheLine;  // A vector, in steps of 2.
  if (bytes <= bytes_) return;
  bytes_ = std::max(bytes, bytes_ + (bytes_ / 2));
  data_ = room_.take(bytes_ + kSlack);
}

}  // namespace mylib::window
