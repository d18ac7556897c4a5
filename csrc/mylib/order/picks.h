// Finding the keys at some ranks of every row. There is a way for each kind of row, and all give
// the same picks.
#pragma once

#include "mylib/memory/room.h"
#include "mylib/order/keys.h"
#include "mylib/order/rows.h"

namespace mylib::order {

// What was found in a band: an entry for each target and row.
struct Picks {
  int64_t pitch;  // From one target to the next.
  int64_t* keys;
  int64_t* places;   // The indices of those keys in their rows, if wanted.
  int64_t* numbers;  // For each row, how many of its elements are not NaN.

  Picks(memory::Room& room, int64_t targets, int64_t rows)
      : pitch(rows),
        keys(room.take<int64_t>(((2 * targets) + 1) * rows)),
        places(keys + (targets * rows)),
        numbers(places + (targets * rows)) {}
};

struct Job {
  Coding coding;  // Places are wanted if zeros tie.
  int64_t targets;
  // The rank of a target in a row with so many elements that are not NaN.
  detail::FunctionRef<int64_t(int64_t target, int64_t numbers)> rank;
  // Called once for each band, on any thread.
  detail::FunctionRef<void(const Band&, const Picks&)> finish;

  // Whether every target is the first NaN, if there is one. The rest of that row may go unread, and
  // its `numbers` is then only known to be less than its length.
  bool stops_at_nan = false;

  bool indexed() const { return coding.zeros_tie; }
};

// Chooses the way. Needs an ascending coding.
void pick(Rows& rows, const Job& job);

// Short rows, sorted side by side in the lanes of vectors. With `is_head` the targets are ranks 0,
// 1, and so on whatever the NaNs, and the coding may descend.
bool are_stacks(const Rows& rows, bool indexed);
void pick_in_stacks(Rows& rows, const Job& job, bool is_head);

// Rows too long for the cache, in a pass that keeps only the keys near the ranks.
void pick_in_long_rows(Rows& rows, const Job& job);

// The ranks of a job's targets in one row, and what is found there.
class RankList {
 public:
  RankList(memory::Room& room, const Job& job);

  // The ranks below `numbers`, ascending and each once. Those beyond are known to be NaN's.
  std::span<const int64_t> start_row(int64_t numbers);
  // To be filled in for those.
  Found* found() const { return found_; }
  // Enters the row. A place is for now the number of equal keys that come before the pick.
  void enter(Picks& picks, int64_t row) const;

 private:
  const Job& job_;
  int64_t numbers_ = -1;
  int64_t distinct_ = 0;
  int64_t* ranks_;  // By target.
  int64_t* slots_;  // By target: where its rank is in `sorted_`.
  int64_t* sorted_;
  Found* found_;
};

// Looks for the element that follows `skip` others of an interval, through one piece after another.
struct Search {
  Interval interval;
  int64_t skip;
  int64_t place = -1;

  bool done() const { return place >= 0; }
  void look(const char* elements, Range indices);
};

// Turns the places that RankList has entered for a band of long rows into indices.
void find_places(const Rows& rows, const Band& band, const Job& job, Picks& picks);

// For elements of 1 or 2 bytes: enters the rows of a band, from `first_row` on, by counting keys.
int64_t most_rows_to_count(Type type);
void pick_by_counting(const Rows& rows, const Band& band, const Job& job, Picks& picks,
                      int64_t first_row);

}  // namespace mylib::order
