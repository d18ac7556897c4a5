// From a nest to the pairs of rows that the kernels take.
#pragma once

#include <optional>

#include "mylib/index/nest.h"

namespace mylib::index {

// The most elements in a batch that goes through a buffer, and in one that need not.
inline constexpr int64_t kMostBuffered = 4096;
inline constexpr int64_t kMostDirect = kGrainSize;

// Whether a table of so many bytes is worth prefetching from.
bool is_far(int64_t bytes);

// Finds the rows of the table that a batch's indices name, on one thread.
class Locator {
 public:
  explicit Locator(const Batches& batches) : batches_(batches) {}

  // Their offsets from the batch's own place in the table, or null if an index is out of range.
  const int64_t* places(const Batches::Batch& batch);

 private:
  const Batches& batches_;
  Batches::List places_;
  // Whose those are. Where the indices are shared by many rows, the next batch often has the same.
  std::optional<Batches::Batch> located_;
};

// Checks all indices, in parallel, and shows `look` each batch's number and places.
using Look = detail::FunctionRef<void(int64_t batch, int64_t at, std::span<const int64_t> places)>;
bool survey(Nest nest, Look look);

// Gives the items of a nest to a kernel that writes to its table, or to something in its stead.
class Feed {
 public:
  // The items come in dense rows of `type`, and up to `most` at a time.
  Feed(const Nest& nest, Type type, int64_t most = kMostDirect);

  const Batches batches;

  // Calls `take` for some batches in order, on this thread, until that returns false. With `wanted`
  // it leaves out the rows that go to other offsets. `to` stands for the first offset.
  using Take = detail::FunctionRef<bool(const Pairs&)>;
  void run(Range some, char* to, std::optional<Range> wanted, Take take) const;

 private:
  Type type_;
};

}  // namespace mylib::index
