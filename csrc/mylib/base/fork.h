#pragma once

#include <pthread.h>

#include <mutex>

namespace mylib::detail {

// Runs before a fork takes any of the mutexes below, and so may wait for threads that need them.
// It may run several times for one fork.
inline void (*before_fork)() = [] {};

// The one mutex of `Owner`. A fork waits for it, so the child finds it free, and what it guards
// whole. Of two that nest, the inner one must be asked for first: a fork takes the newest first.
template <class Owner>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  constexpr auto kUnlock = [] { mutex.unlock(); };
  constexpr auto kLock = [] {
    before_fork();
    mutex.lock();
  };
  [[maybe_unused]] static const int handlers = pthread_atfork(kLock, kUnlock, kUnlock);
  return mutex;
}

}  // namespace mylib::detail
