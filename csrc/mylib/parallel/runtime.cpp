#include <atomic>
#include <exception>
#include <utility>

#include "mylib/base/choice.h"
#include "mylib/parallel/backend.h"

namespace mylib {
namespace {

using detail::Backend;

detail::Host host{[] { return 1; }, [] { return false; }};
thread_local bool in_task = false;
std::atomic<int> known_cores = 0;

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

// The chosen one, unless a fork has taken its threads.
Backend usable_backend() {
  const Backend chosen = backends().get().second;
  if (chosen == detail::run_serially || !detail::may_have_lost_threads(chosen)) return chosen;
#ifdef MYLIB_HAS_OPENMP
  if (chosen == detail::run_on_tbb && !detail::may_have_lost_threads(detail::run_on_openmp))
    return detail::run_on_openmp;
#endif
  return detail::run_serially;
}

// The work, in grains, from which a team is quicker than one thread.
double cost_of_team(int threads) {
  // A thread with a core of its own spins, and answers at once. But all meet at one barrier.
  constexpr double kPerThread = 0.25;
  // Threads that share a core sleep, and it has to switch to each of them twice.
  constexpr double kPerThreadOfACore = 16;
  if (known_cores == 0) known_cores = detail::count_cores();
  const int cores = known_cores;
  return threads * (kPerThread + (threads > cores ? kPerThreadOfACore / cores : 0));
}

}  // namespace

void set_backend(std::string_view name) { backends().set(name); }
std::string get_backend() { return backends().get().first; }
std::vector<std::string> available_backends() { return backends().names(); }

int worker_count() {
  if (in_task || host.in_parallel_region()) return 1;
  const int threads = host.thread_count();
  return threads > 1 && usable_backend() == detail::run_serially ? 1 : threads;
}

int detail::workers_for(Work work) {
  if (work.elements <= kGrainSize) return 1;
  const int workers = worker_count();
  return workers > 1 && work.elements > cost_of_team(workers) * kGrainSize ? workers : 1;
}

void detail::assume_cores(int cores) { known_cores = cores; }

void detail::set_host(Host new_host) { host = new_host; }

void detail::run_alone(FunctionRef<void()> body) {
  struct Restorer {
    bool before;
    ~Restorer() { in_task = before; }
  };
  const Restorer restorer{std::exchange(in_task, true)};
  body();
}

void detail::run_tasks(int64_t count, int workers, Task task) {
  if (count <= 1 || workers <= 1) {
    run_serially(count, 1, task);
    return;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr first;
  usable_backend()(count, workers, [&](int64_t i, int worker) {
    if (failed.load(std::memory_order_relaxed)) return;
    try {
      run_alone([&] { task(i, worker); });
    } catch (...) {
      if (!failed.exchange(true)) first = std::current_exception();
    }
  });
  if (first) std::rethrow_exception(first);
}

}  // namespace mylib
