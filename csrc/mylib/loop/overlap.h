// Whether strided arrays share memory. Exact, except that a layout tangled enough to exhaust the
// search counts as sharing.
#pragma once

#include "mylib/loop/array.h"

namespace mylib::loop {

bool overlaps_itself(const Array& array);
bool overlap(const Array& a, const Array& b);

}  // namespace mylib::loop
