// From a nest to the pairs of rows that the kernels take.
#pragma once

#include <optional>

#include "mylib/index/nest.h"

namespace mylib::index {

// What is thrown here for an index that is out of range.
struct BadIndex : std::exception {};
inline void check(bool in_range) {
  if (!in_range) throw BadIndex();
}

// Whether `body` ends without one.
bool finds_no_bad_index(detail::FunctionRef<void()> body);

// The most elements that go through a buffer at a time.
inline constexpr int64_t kMostBuffered = 4096;

void convert_dense(char* to, Type to_type, char* from, Type from_type, int64_t count);

// Whether the rows that indices choose among, at this size of element, are worth prefetching.
bool are_far(const Nest& nest, int64_t item_size);

// Finds the rows of the table that a batch's indices name, on one thread.
class Locator {
 public:
  explicit Locator(const Batches& batches)
      : batches_(batches), is_direct_(batches.nest.is_direct()) {}

  // Their offsets from the batch's own place in the table. Needs batches with lists.
  const int64_t* places(const Batches::Batch& batch);
  // The same for a kernel, with that place at `data`. A direct nest needs no lists.
  NamedRows rows(const Batches::Batch& batch, char* data);

 private:
  const Batches& batches_;
  bool is_direct_;
  Batches::List places_;
  // Whose those are. Where the indices are shared by many rows, the next batch often has the same.
  std::optional<Batches::Batch> located_;
};

// Checks all indices, in parallel, and shows `look` each batch's number and places.
using Look = detail::FunctionRef<void(int64_t batch, int64_t at, std::span<const int64_t> places)>;
void survey(Nest nest, Look look);

// Gives the items of a nest to a kernel that writes to its table, or to something in its stead. No
// row may be longer than kMostBuffered.
class Feed {
 public:
  // The items come in dense rows of `type`. With `chooses`, `run` is told which are wanted.
  Feed(const Nest& nest, Type type, bool chooses);

  const Batches batches;

  // Calls `take` for some batches in order, on this thread, until that returns false. If it
  // chooses, it leaves out the rows that go to other offsets than `wanted`, and lists the others'
  // offsets from the first. `table` stands for that, or else for the nest's.
  using Take = detail::FunctionRef<bool(const Pairs&)>;
  void run(Range some, char* table, Range wanted, Take take) const;

 private:
  Type type_;
  bool chooses_;
};

// Calls `take` for parts of the pairs that each fit a buffer, until it returns false.
bool for_each_bufferful(Pairs pairs, Feed::Take take);

}  // namespace mylib::index
