#include "mylib/memory/unwritten.h"

#include <utility>

namespace mylib::memory {
namespace {

constexpr int kMarks = 8;
// Read as floats it is tiny and normal, so arithmetic on unset memory stays fast.
constexpr uint64_t kMark = 0x1f3a'9c65'1d84'b7e3;
// An operator may allocate two results before it writes either, and a few small ones do no harm.
constexpr int kLeastPile = 2;
constexpr int64_t kLeastPileBytes = int64_t{16} << 20;

// Steps of the golden ratio fall in step with no shape.
volatile uint64_t& mark_in(Span buffer, int i) {
  const uint64_t fraction = ((i + 1) * 0x9e3779b97f4a7c15) >> 48;
  const uint64_t words = buffer.size() / sizeof(uint64_t);
  return reinterpret_cast<uint64_t*>(buffer.begin)[words * fraction >> 16];
}

// The owner may be writing. Whichever value this reads, only speed and memory depend on it.
[[gnu::no_sanitize_thread]] bool is_mostly_unwritten(Span buffer) {
  int marks = 0;
  for (int i = 0; i < kMarks; ++i) marks += mark_in(buffer, i) == kMark ? 1 : 0;
  return marks > kMarks / 2;
}

}  // namespace

void UnwrittenBuffers::watch(Span buffer) {
  for (int i = 0; i < kMarks; ++i) mark_in(buffer, i) = kMark;
  const std::scoped_lock lock(mutex_);
  // A pile stays, however many temporaries come and go.
  for (int tries = 0; tries < kMostWatched; ++tries) {
    next_watched_ = (next_watched_ + 1) % kMostWatched;
    const Span old = watched_[next_watched_].buffer;
    if (old.empty() || !is_mostly_unwritten(old)) break;
  }
  watched_[next_watched_] = {buffer};
}

void UnwrittenBuffers::forget(Span buffer) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(watched_, buffer, &Watched::buffer);
  if (found == watched_.end()) return;
  if (std::exchange(*found, {}).has_piled_up && !is_mostly_unwritten(buffer) &&
      std::ranges::count(trusted_, buffer.size()) == 0) {
    trusted_[next_trusted_] = buffer.size();
    next_trusted_ = (next_trusted_ + 1) % kMostWatched;
  }
}

bool UnwrittenBuffers::pile_up(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(trusted_, bytes) > 0) return false;
  int count = 0;
  for (Watched& each : watched_) {
    if (each.buffer.size() != bytes || !is_mostly_unwritten(each.buffer)) continue;
    count += 1;
    if (count >= kLeastPile && count * bytes >= kLeastPileBytes) return each.has_piled_up = true;
  }
  return false;
}

}  // namespace mylib::memory
