// The inside of the parallel layer: what a backend provides, and what the host program does.
#pragma once

#include "mylib/parallel/runtime.h"

namespace mylib::detail {

// A backend runs each of the tasks 0..count once, on up to `threads` threads, and returns when all
// are done. Tasks running at the same time get different worker indices, all below `threads`.
// Tasks do not throw.
using Backend = void (*)(int64_t count, int threads, Task task);

void run_on_openmp(int64_t count, int threads, Task task);
void run_on_tbb(int64_t count, int threads, Task task);
void run_on_threads(int64_t count, int threads, Task task);
void run_serially(int64_t count, int threads, Task task);

// Whether a fork may have left the calling thread with a pool of this backend that has no threads.
bool may_have_lost_threads(Backend backend);

// How many cores this process may run on.
int count_cores();
// For tests, which want more threads than the machine has cores. 0 goes back to counting them.
void assume_cores(int cores);

struct Host {
  int (*thread_count)();
  bool (*in_parallel_region)();
};

// Call before any parallel work. Until then there is one thread.
void set_host(Host host);

}  // namespace mylib::detail
