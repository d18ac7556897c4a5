// GCC's OpenMP runtime, which torch's wheels run on. It has a pool for each thread that has started
// a parallel region.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace mylib::detail::libgomp {

// Whether our calls of OpenMP go to it.
bool is_the_runtime();

// Ends the calling thread's pool, and waits for its threads. Fails inside a parallel region.
bool end_pool();

// Whether the first thread of the process, which in a child is the one that forked, had a pool when
// this was made. No function of libgomp tells, so this reads its thread-local storage. It assumes
// nothing about the layout: a new thread shows which words a first region sets.
class FirstThread {
 public:
  using Words = std::array<uintptr_t, 64>;

  FirstThread();

  // Starts a thread, so it cannot be asked while a library is being loaded. True in any doubt.
  bool may_be_this_thread_with_a_pool() const;

 private:
  std::optional<Words> words_;  // Only that thread itself can read them.
};

}  // namespace mylib::detail::libgomp
