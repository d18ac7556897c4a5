// What a sample of a long row tells about its ranks.
#pragma once

#include <vector>

#include "mylib/memory/room.h"
#include "mylib/order/keys.h"
#include "mylib/order/rows.h"

namespace mylib::order {

// Ranks in a sample. One that is outside the sample stands for no limit on that side.
struct Window {
  int64_t first;
  int64_t last;
};

class Sampling {
 public:
  // Each attempt takes another sample, and wider windows. By the tenth they take in the whole row
  // and cannot miss, so trying again keeps the time linear on any input.
  explicit Sampling(int64_t length, int attempt = 0);

  int64_t size() const { return size_; }

  // The keys of a sample of the row at offset `from`. Returns how many are NaN.
  template <class K>
  int64_t take(K* keys, const Rows& rows, int64_t from, Coding coding) const {
    memory::Room room;
    char* elements = room.take(size_ * size_of(rows.type));
    gather(elements, rows, from);
    return key_kernels<K>().encode(keys, elements, size_, coding);
  }

  // Very likely, the keys at its ends enclose that of this rank of the row.
  Window window(int64_t rank) const;
  // The same for ascending ranks, with no overlap.
  std::vector<Window> windows(std::span<const int64_t> ranks) const;
  // Very likely, no more of the row's keys lie inside a window.
  int64_t capacity(const Window& window) const;

 private:
  void gather(char* elements, const Rows& rows, int64_t from) const;

  int64_t length_;
  int attempt_;
  int64_t size_;
  double deviations_;  // Standard ones, from a rank to the ends of its window.
};

}  // namespace mylib::order
