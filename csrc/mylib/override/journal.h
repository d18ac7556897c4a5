// Named totals in a file, to which any number of processes and threads add. The file is mapped, and
// nobody holds a lock on it. So it is up to date at all times, also when a process is killed.
#pragma once

#include <ATen/MapAllocator.h>

#include <array>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace mylib::override {

class Journal {
 public:
  using Key = std::array<std::string_view, 3>;

  // The file starts as zeros, and its size decides how many totals there can be.
  explicit Journal(const std::string& path);

  // Long keys are shown cut, and new ones are dropped once the file is full.
  void add(const Key& key, int64_t amount);

  // The keys, with a tab between their parts, and their totals.
  std::tuple<std::vector<std::string>, std::vector<int64_t>> totals() const;

 private:
  struct Entry {
    uint64_t hash;  // Of the key, or 0 for a free entry.
    int64_t total;
    char key[240];
  };

  c10::DataPtr mapping_;
  std::span<Entry> entries_;  // A hash table, with linear probing.
};

}  // namespace mylib::override
