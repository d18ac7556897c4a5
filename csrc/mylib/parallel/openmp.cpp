#ifdef MYLIB_HAS_OPENMP
#include <omp.h>

#include <atomic>
#include <cfenv>
#include <cstring>

#include "mylib/parallel/backend.h"

namespace mylib::detail {

void run_on_openmp(int64_t count, int threads, Task task) {
  // Whether denormals are flushed is a setting of each thread, and the caller's is the one to hold.
  femode_t callers{};
  fegetmode(&callers);
  std::atomic<int64_t> claimed = 0;
  // Always the whole team, even for fewer tasks: libgomp ends the threads that a region leaves out.
#pragma omp parallel num_threads(threads)
  {
    const int worker = omp_get_thread_num();
    const int team = omp_get_num_threads();
    femode_t own{};
    fegetmode(&own);
    const bool differs = std::memcmp(&own, &callers, sizeof(own)) != 0;
    if (differs) fesetmode(&callers);
    // A worker's first task is fixed, so a repeated call finds its data in the same cache.
    for (int64_t i = worker; i < count; i = team + claimed.fetch_add(1)) {
      task(i, worker);
      if (count <= team) break;
    }
    if (differs) fesetmode(&own);
  }
}

// The affinity mask would not do: under OMP_PROC_BIND, it has only this thread's core.
int count_cores() { return omp_get_num_procs(); }

}  // namespace mylib::detail
#endif
