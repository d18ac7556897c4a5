#pragma once

#include <array>
#include <mutex>

#include "mylib/memory/span.h"

namespace mylib::memory {

// Notices buffers that were given resident pages and have no use for them, such as a language
// model's cache, which is allocated whole and filled slowly. Those would cost nothing on fresh
// pages. No system call tells whether a resident page was written, so a few words of each buffer
// get a mark, and are read again later. For any number of threads.
class UnwrittenBuffers {
 public:
  // Sets the marks. Only the latest few buffers are watched.
  void watch(Span buffer);
  // Before the buffer's pages go elsewhere. It need not be watched.
  void forget(Span buffer);

  // Whether so many of this size lie unwritten that the next had better get fresh pages. Only
  // if enough are alive does it read their marks, with a microsecond of system calls for each.
  bool pile_up(int64_t bytes);

  // For a fork.
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  static constexpr int kMostWatched = 32;

  struct Watched {
    Span buffer;
    int64_t since = 0;  // When it came, or was last found in a pile.
    bool has_piled_up = false;
  };

  bool is_trusted(int64_t bytes) const { return std::ranges::count(trusted_, bytes) > 0; }
  void forget_if_written(Watched& watched);

  std::mutex mutex_;
  std::array<Watched, kMostWatched> watched_{};
  int64_t clock_ = 0;
  // Sizes that piled up, but were written in the end: a program may allocate all, and then fill.
  std::array<int64_t, kMostWatched> trusted_{};
};

}  // namespace mylib::memory
