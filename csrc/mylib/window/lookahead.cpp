#include "mylib/window/lookahead.h"

#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"

namespace mylib::window {

using detail::kCacheLine;

// The requests are spread over as many steps as the last tile took.
void Lookahead::aim_at(std::initializer_list<Box> boxes) {
  constexpr int64_t kFirstPace = 4;
  constexpr int64_t kFastestPace = 32;
  runs_.clear();
  for (const Box& box : boxes) {
    if (box.data != nullptr && box.bytes() > 0 && box.bytes() <= kMostBytes) add(box);
  }
  int64_t lines = 1;
  for (const Fetcher::Run& run : runs_) lines += detail::ceil_div(run.bytes, kCacheLine);
  const int64_t pace = fetcher_.steps > 0 ? detail::ceil_div(lines, fetcher_.steps) : kFirstPace;
  fetcher_ = {.next = runs_.data(),
              .end = runs_.data() + runs_.size(),
              .pace = std::min(pace, kFastestPace)};
}

// Scattered elements and short runs are not worth their entries.
void Lookahead::add(const Box& box) {
  const Array array = box.array();
  loop::Dims<1> dims = loop::dims_of<1>(array.sizes, {&array});
  std::erase_if(dims, [](const loop::Dim<1>& dim) { return dim.stride[0] == 0; });
  loop::pad(dims, 2);
  const int64_t bytes = dims[0].size * dims[0].stride[0];
  if (dims[0].stride[0] > kCacheLine || bytes < int64_t{2} * kCacheLine) return;
  loop::for_each_tile(dims, 0, loop::count(dims), [&](loop::Offsets<1> at, int64_t, int64_t rows) {
    for (int64_t row = 0; row < rows; ++row)
      runs_.push_back({box.data + at[0] + (row * dims[1].stride[0]), bytes});
  });
}

}  // namespace mylib::window
