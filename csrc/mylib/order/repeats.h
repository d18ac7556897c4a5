// Finds the few distinct elements of a long row with hash tables, so that only those need sorting.
#pragma once

#include "mylib/memory/room.h"
#include "mylib/order/pieces.h"

namespace mylib::order {

// Each thread takes a part of the row, so an element may be found once for each part.
class Repeats {
 public:
  // It gives up, within linear time, if the elements are too many or their hashes collide.
  // Otherwise it leaves notes in `inverse`. Needs the row to have no NaN.
  Repeats(const char* elements, int64_t count, Coding coding, int64_t* inverse);

  // The indices of what was found, in ascending order. Empty if it gave up.
  std::span<const int64_t> firsts() const { return firsts_; }

  // Takes the group of each of those. Fills the inverse, and adds to `counts` unless that is null.
  void finish(const int64_t* groups, int64_t* counts) const;

 private:
  struct Slot {
    int64_t key;
    int64_t number;  // How often it has occurred, and in the end its group.
  };

  template <class K>
  bool fill_table(const char* elements, Coding coding, int64_t part, Range indices,
                  std::vector<int64_t>& firsts) const;

  memory::Room room_;
  int64_t count_;
  int64_t* inverse_;
  int64_t parts_;
  int64_t slots_ = 0;  // Of each part's table.
  Slot* tables_ = nullptr;
  std::vector<int64_t> firsts_;
};

}  // namespace mylib::order
