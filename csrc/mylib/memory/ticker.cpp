#include "mylib/memory/ticker.h"

#include <pthread.h>

#include <csignal>

namespace mylib::memory {

bool Ticker::start() {
  const std::scoped_lock control(control_);
  const std::scoped_lock lock(mutex_);
  if (!is_running_) {
    if (thread_.joinable()) thread_.join();
    // The thread inherits the mask, and so takes none of the program's signals.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      thread_ = std::thread([this] { run(); });
      is_running_ = true;
    } catch (const std::exception&) {
      is_running_ = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  return is_wanted_ = is_running_;
}

void Ticker::run() {
  pthread_setname_np(pthread_self(), "mylib_pool");
  std::unique_lock lock(mutex_);
  while (is_running_) {
    is_wanted_ = false;
    lock.unlock();
    const bool has_more = tick_();
    lock.lock();
    stopping_.wait_for(lock, interval_, [this] { return !is_running_; });
    if (!has_more && !is_wanted_) is_running_ = false;
  }
}

void Ticker::lock() {
  control_.lock();
  {
    const std::scoped_lock lock(mutex_);
    is_running_ = is_wanted_ = false;
  }
  stopping_.notify_one();
  if (thread_.joinable()) thread_.join();
}

}  // namespace mylib::memory
