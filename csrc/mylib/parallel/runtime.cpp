#include <pthread.h>

#include <atomic>
#include <exception>
#include <fstream>
#include <sstream>

#include "mylib/base/choice.h"
#include "mylib/parallel/backend.h"

namespace mylib {
namespace {

using detail::Backend;

detail::Host host{[] { return 1; }, [] { return false; }};
thread_local bool in_task = false;

// Linux flags a process that was forked and has not called exec. That reveals a fork from before
// this library was loaded.
bool loaded_after_fork() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  constexpr int kFieldsBeforeFlags = 6;  // After the name; see proc(5).
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> line;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// A forked child inherits its parent's thread pools without their threads, and would wait for them.
bool forked = loaded_after_fork();
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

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
  const bool serial = backends().get().second == detail::run_serially;
  return serial || forked || in_task || host.in_parallel_region() ? 1 : host.thread_count();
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
