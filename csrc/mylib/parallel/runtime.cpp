#include <atomic>
#include <exception>

#include "mylib/base/choice.h"
#include "mylib/parallel/backend.h"

namespace mylib {
namespace {

using detail::Backend;

detail::Host host{[] { return 1; }, [] { return false; }};
thread_local bool in_task = false;

Choice<Backend>& backends() {
  static auto& choice = *new Choice<Backend>("backend", "TORCH_EXT_BACKEND",
                                             {
#ifdef MYLIB_SANITIZE_THREADS
                                                 {"threads", detail::run_on_threads},
#else
#ifdef MYLIB_HAS_OPENMP
                                                 {"openmp", detail::run_on_openmp},
#endif
                                                 {"tbb", detail::run_on_tbb},
#endif
                                                 {"serial", detail::run_serially},
                                             });
  return choice;
}

}  // namespace

void set_backend(std::string_view name) { backends().set(name); }
std::string get_backend() { return backends().get().first; }
std::vector<std::string> available_backends() { return backends().names(); }

int worker_count() {
  const Backend backend = backends().get().second;
  if (backend == detail::run_serially || in_task || host.in_parallel_region()) return 1;
  const int threads = host.thread_count();
  return threads > 1 && detail::may_have_lost_threads(backend) ? 1 : threads;
}

void detail::set_host(Host new_host) { host = new_host; }

void detail::run_tasks(int64_t count, int workers, Task task) {
  if (count <= 1 || workers <= 1) {
    run_serially(count, 1, task);
    return;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr first;
  backends().get().second(count, workers, [&](int64_t i, int worker) {
    if (failed.load(std::memory_order_relaxed)) return;
    in_task = true;
    try {
      task(i, worker);
    } catch (...) {
      if (!failed.exchange(true)) first = std::current_exception();
    }
    in_task = false;
  });
  if (first) std::rethrow_exception(first);
}

}  // namespace mylib
