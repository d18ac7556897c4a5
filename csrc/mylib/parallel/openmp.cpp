#ifdef MYLIB_HAS_OPENMP
#include <omp.h>

#include <atomic>

#include "mylib/parallel/backend.h"

namespace mylib::detail {

void run_on_openmp(int64_t count, int threads, Task task) {
  has_run_on_openmp = true;
  std::atomic<int64_t> claimed = 0;
  // Always the whole team, even for fewer tasks: libgomp ends the threads that a region leaves out.
#pragma omp parallel num_threads(threads)
  {
    const int worker = omp_get_thread_num();
    const int team = omp_get_num_threads();
    // A worker's first task is fixed, so a repeated call finds its data in the same cache.
    for (int64_t i = worker; i < count; i = team + claimed.fetch_add(1)) {
      task(i, worker);
      if (count <= team) break;
    }
  }
}

}  // namespace mylib::detail
#endif
