// A forked child inherits its parent's thread pools without their threads, and would wait for them.
// libgomp's is therefore ended before each fork, and both processes start a new one when they need
// it. oneTBB's cannot be ended while a host may be using it, so a child does without.
#include <pthread.h>

#include <fstream>
#include <optional>
#include <sstream>

#include "mylib/base/fork.h"
#include "mylib/parallel/backend.h"
#include "mylib/parallel/libgomp.h"

namespace mylib::detail {
namespace {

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

bool forked = loaded_after_fork();

#ifdef MYLIB_HAS_OPENMP

// Intel's and LLVM's runtimes, which a user may preload, see to a fork themselves.
const bool needs_care = libgomp::is_the_runtime();

// Of a fork before we were loaded, at which nobody ended the pool: as in a forkserver's worker.
const std::optional<libgomp::FirstThread> at_load =
    needs_care && forked ? std::optional(libgomp::FirstThread()) : std::nullopt;

thread_local std::optional<bool> pool_is_dead;
thread_local bool pool_was_ended = false;

bool has_dead_pool() {
  if (!pool_is_dead) pool_is_dead = at_load && at_load->may_be_this_thread_with_a_pool();
  return *pool_is_dead;
}

// Ending a dead pool would wait for its threads too. Those of a live one run their destructors,
// which may free tensors.
void end_own_pool() { pool_was_ended = !needs_care || (!has_dead_pool() && libgomp::end_pool()); }

[[maybe_unused]] const int pool_handlers = [] {
  before_fork = end_own_pool;
  return pthread_atfork(end_own_pool, nullptr, [] { pool_is_dead = !pool_was_ended; });
}();

#endif

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

bool may_have_lost_threads([[maybe_unused]] Backend backend) {
#ifdef MYLIB_HAS_OPENMP
  if (backend == run_on_openmp) return forked && has_dead_pool();
#endif
  return forked;
}

}  // namespace mylib::detail
