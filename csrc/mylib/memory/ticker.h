#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace mylib::memory {

// Calls a function at intervals, on a thread that exists only while there is work for it.
class Ticker {
 public:
  // `tick` returns whether it has more to do.
  Ticker(std::chrono::milliseconds interval, std::function<bool()> tick)
      : interval_(interval), tick_(std::move(tick)) {}
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() { const std::scoped_lock stop(*this); }

  // Sees to it that another tick begins. Nearly always this only reads a flag. Fails if the system
  // refuses a thread. Not for the tick itself.
  bool wake() { return is_wanted_ || start(); }

  // Ends the thread. Until `unlock`, `wake` waits.
  void lock();
  void unlock() { control_.unlock(); }

 private:
  bool start();
  void run();

  const std::chrono::milliseconds interval_;
  const std::function<bool()> tick_;
  std::atomic<bool> is_wanted_ = false;
  std::mutex control_;  // Guards the thread's start and end.
  std::thread thread_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable stopping_;
  bool is_running_ = false;
};

}  // namespace mylib::memory
