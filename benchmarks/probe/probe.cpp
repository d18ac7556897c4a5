// Bare parallel loops, for backends.py to time.
#include <cmath>

#include "mylib/parallel/hints.h"
#include "mylib/parallel/parallel.h"

extern "C" {

void empty_regions(int repeats) {
  for (int i = 0; i < repeats; ++i)
    mylib::parallel_for(0, mylib::worker_count(), 1, [](int64_t, int64_t) {});
}

// Not inlined, so that the serial and the parallel loop run the same machine code.
__attribute__((noinline)) void add_to_each(float* data, int64_t count) {
  MYLIB_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) data[i] += 1;
}

void add_one(float* data, int count, int repeats) {
  for (int i = 0; i < repeats; ++i) {
    mylib::parallel_for(
        0, count, count / mylib::worker_count(),
        [data](int64_t first, int64_t last) { add_to_each(data + first, last - first); });
  }
}

// Item i costs i steps.
void uneven(int count) {
  mylib::parallel_for(0, count, 1, [](int64_t first, int64_t last) {
    volatile double x = 2;
    for (int64_t i = first; i < last; ++i) {
      for (int64_t step = 0; step < i / 16; ++step) x = std::sqrt(x + 1);
    }
  });
}
}
