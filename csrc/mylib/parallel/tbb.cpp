#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>

#include "mylib/parallel/backend.h"

namespace mylib::detail {
namespace {

using Arenas = std::list<tbb::task_arena>;

constexpr auto kThreadLimit = tbb::global_control::max_allowed_parallelism;

int allowed_threads() { return static_cast<int>(tbb::global_control::active_value(kThreadLimit)); }

// An arena keeps the size it was made with, and its slots are our worker indices. So each call
// borrows an arena of the right size for itself alone.
class ArenaPool {
 public:
  Arenas borrow(int threads) {
    const std::scoped_lock lock(mutex_);
    Arenas one;
    const auto fit = std::ranges::find(idle_, threads, &tbb::task_arena::max_concurrency);
    if (fit == idle_.end()) {
      one.emplace_back(threads);
    } else {
      one.splice(one.begin(), idle_, fit);
    }
    return one;
  }

  void give_back(Arenas& one) {
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), one);
  }

 private:
  std::mutex mutex_;
  Arenas idle_;
};

}  // namespace

void run_on_tbb(int64_t count, int threads, Task task) {
  // Never destroyed: at the exit of a forked child that would wait for threads it does not have.
  static ArenaPool& pool = *new ArenaPool;
  // By default oneTBB starts no more workers than there are cores. Of all the controls in a process
  // the lowest rules, so ours exists only where it would raise the limit, and only during the call.
  std::optional<tbb::global_control> raised;
  if (threads > allowed_threads()) {
    raised.emplace(kThreadLimit, threads);
    threads = std::min(threads, allowed_threads());  // The host may have set a lower one.
  }
  Arenas arena = pool.borrow(threads);
  // Made here, so that workers take the caller's floating-point settings and not the arena's.
  tbb::task_group_context context(tbb::task_group_context::isolated,
                                  tbb::task_group_context::fp_settings);
  arena.front().execute([&] {
    tbb::parallel_for(
        int64_t{0}, count,
        [&](int64_t i) { task(i, tbb::this_task_arena::current_thread_index()); },
        tbb::simple_partitioner(), context);
  });
  pool.give_back(arena);
}

#ifndef MYLIB_HAS_OPENMP
int count_cores() { return tbb::info::default_concurrency(); }
#endif

}  // namespace mylib::detail
