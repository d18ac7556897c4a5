#include "mylib/memory/unwritten.h"

#include "mylib/base/divide.h"
#include "mylib/memory/pages.h"

namespace mylib::memory {
namespace {

constexpr int kMarks = 8;
// Read as floats it is tiny and normal, so arithmetic on unset memory stays fast.
constexpr uint32_t kMark = 0x1d84'b7e3;
// An operator may allocate two results before it writes either, and a few small ones do no harm.
constexpr int64_t kLeastPile = 2;
constexpr int64_t kLeastPileBytes = int64_t{16} << 20;

// Steps of the golden ratio fall in step with no shape.
uint32_t* mark_in(Span buffer, int i) {
  const uint64_t fraction = ((i + 1) * 0x9e3779b97f4a7c15) >> 48;
  const uint64_t words = buffer.size() / sizeof(uint32_t);
  return reinterpret_cast<uint32_t*>(buffer.begin) + (words * fraction >> 16);
}

// The owner may be writing. Whatever this finds, only speed and memory depend on it.
bool is_written(Span buffer) {
  int lost = 0;
  for (int i = 0; i < kMarks && lost < kMarks / 2; ++i)
    lost += is_readable_and_holds(mark_in(buffer, i), kMark) ? 0 : 1;
  return lost == kMarks / 2;
}

}  // namespace

void UnwrittenBuffers::watch(Span buffer) {
  for (int i = 0; i < kMarks; ++i) *mark_in(buffer, i) = kMark;
  const std::scoped_lock lock(mutex_);
  // An empty place, or else that of the oldest.
  *std::ranges::min_element(watched_, {}, &Watched::since) = {buffer, ++clock_};
}

void UnwrittenBuffers::forget(Span buffer) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(watched_, buffer, &Watched::buffer);
  if (found == watched_.end()) return;
  if (found->has_piled_up) forget_if_written(*found);
  *found = {};
}

bool UnwrittenBuffers::pile_up(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto size_of = [](const Watched& each) { return each.buffer.size(); };
  const int64_t pile = std::max(kLeastPile, detail::ceil_div(kLeastPileBytes, bytes));
  const auto are_enough = [&] {
    return std::ranges::count(watched_, bytes, size_of) >= pile && !is_trusted(bytes);
  };
  if (!are_enough()) return false;
  for (Watched& each : watched_) {
    if (size_of(each) == bytes) forget_if_written(each);
  }
  if (!are_enough()) return false;
  for (Watched& each : watched_) {
    if (size_of(each) == bytes) each = {each.buffer, ++clock_, /*has_piled_up=*/true};
  }
  return true;
}

void UnwrittenBuffers::forget_if_written(Watched& watched) {
  if (!is_written(watched.buffer)) return;
  if (watched.has_piled_up && !is_trusted(watched.buffer.size())) {
    std::shift_right(trusted_.begin(), trusted_.end(), 1);
    trusted_.front() = watched.buffer.size();
  }
  watched = {};
}

}  // namespace mylib::memory
