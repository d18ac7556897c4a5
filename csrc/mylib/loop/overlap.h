// Whether strided arrays share memory. Exact, except that a layout tangled enough to exhaust the
// search counts as sharing.
#pragma once

#include <cstdint>
#include <span>

namespace mylib::loop {

struct Footprint {
  int64_t address;
  int64_t item_size;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;  // In elements, none negative.
};

bool overlaps_itself(const Footprint& array);
bool overlap(const Footprint& a, const Footprint& b);

}  // namespace mylib::loop
