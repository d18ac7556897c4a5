#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "mylib/parallel/backend.h"

namespace mylib::detail {
namespace {

using Arenas = std::list<tbb::task_arena>;

// An arena keeps the size it was made with, and its slots are our worker indices. So each call
// borrows an arena of the right size for itself alone.
class ArenaPool {
 public:
  Arenas borrow(int threads) {
    const std::scoped_lock lock(mutex_);
    if (threads > allowed_) {  // By default oneTBB starts no more workers than there are cores.
      limit_ = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                                     threads);
      allowed_ = threads;
    }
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
  int allowed_ = tbb::info::default_concurrency();
  std::unique_ptr<tbb::global_control> limit_;
};

}  // namespace

void run_on_tbb(int64_t count, int threads, Task task) {
  // Never destroyed: at the exit of a forked child that would wait for threads it does not have.
  static ArenaPool& pool = *new ArenaPool;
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

}  // namespace mylib::detail
