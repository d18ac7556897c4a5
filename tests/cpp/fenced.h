#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace mylib::testing {

// Memory between two guard pages.
class Fenced {
 public:
  Fenced()
      : all_(static_cast<char*>(
            mmap(nullptr, kBytes + (2 * page_), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_EQ(mprotect(all_ + page_, kBytes, PROT_READ | PROT_WRITE), 0);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(all_, kBytes + (2 * page_)); }

  char* place(int64_t bytes, bool at_end) const {
    return all_ + page_ + (at_end ? kBytes - bytes : 0);
  }

 private:
  static constexpr int64_t kBytes = 1 << 22;
  int64_t page_ = sysconf(_SC_PAGESIZE);
  char* all_;
};

}  // namespace mylib::testing
