// The backend of builds with ThreadSanitizer, which cannot see the synchronisation inside libgomp
// and oneTBB. It starts threads for each call, and orders nothing between tasks that could hide a
// race.
#ifdef MYLIB_SANITIZE_THREADS
#include <thread>

#include "mylib/parallel/backend.h"

namespace mylib::detail {

void run_on_threads(int64_t count, int threads, Task task) {
  const auto work = [=](int worker) {
    for (int64_t i = worker; i < count; i += threads) task(i, worker);
  };
  std::vector<std::jthread> others;
  for (int worker = 1; worker < threads; ++worker) others.emplace_back(work, worker);
  work(0);
}

}  // namespace mylib::detail
#endif
