#include "mylib/memory/pool.h"

#include <ctime>
#include <utility>

#include "mylib/base/fork.h"
#include "mylib/memory/poison.h"

namespace mylib::memory {
namespace {

// A look at the rest of the process takes a thousandth of this.
constexpr Time kBetweenLooks = std::chrono::milliseconds(10);
// So little idle memory is not worth even that.
constexpr int64_t kWorthALook = int64_t{32} << 20;
// Any program's heap moves by less, and answering that would only cut up huge pages.
constexpr int64_t kLeastGrowth = int64_t{8} << 20;
// No address space is as large, and sums of such sizes do not overflow.
constexpr size_t kMostBytes = size_t{1} << 60;

}  // namespace

Time coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

Pool::Pool(Gauges gauges)
    : gauges_(gauges), mutex_(detail::fork_safe_mutex<Pool>()), idle_(4 * kMostBlocks) {
  live_.reserve(kMostBlocks);
}

void* Pool::take(size_t bytes) {
  if (bytes > kMostBytes) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (std::ssize(live_) == kMostBlocks) return nullptr;
  const int64_t size = round_up_to_pages(static_cast<int64_t>(bytes) + kColours + kMargin);
  Span block = idle_.take(size);
  if (block.empty()) block = new_block(size);
  if (block.empty()) return nullptr;

  live_.insert(find(block.begin), block);
  usage_.live += size;
  peak_ = std::max(peak_, usage_.live + spare_);
  usage_.buffers += 1;
  usage_.served += size;
  settle();
  char* data = buffer_in(block.begin);
  poison(block.begin, data - block.begin);
  poison(data + bytes, block.end - (data + bytes));
  return data;
}

// The idle pages that the block leaves no room for become its own.
Span Pool::new_block(int64_t bytes) {
  if (bytes <= idle_.bytes() && spare_ + bytes <= kMostSpare) {
    spare_ += bytes;
    peak_ = recent_peak() + bytes;
  }
  const bool may_move = usage_.live + idle_.bytes() < 2 * kMostBlocks * kHugePage;
  const Span block = idle_.gather(bytes, may_move ? room_for_idle(usage_.live + bytes) : kNoLimit);
  if (!block.empty() || idle_.bytes() == 0) return block;
  shrink_to(0);
  return map_pages(bytes);
}

void Pool::give_back(void* data) {
  const std::scoped_lock lock(mutex_);
  const auto block = find(block_of(data));
  usage_.live -= block->size();
  idle_.add(*block);
  live_.erase(block);
  settle();
}

bool Pool::is_live(char* begin) const {
  const std::scoped_lock lock(mutex_);
  const auto block = find(begin);
  return block != live_.end() && block->begin == begin;
}

// Where a block is, or belongs.
std::vector<Span>::const_iterator Pool::find(char* begin) const {
  return std::ranges::lower_bound(live_, begin, {}, &Span::begin);
}

int64_t Pool::recent_peak() const { return std::max(peak_, earlier_peak_); }

int64_t Pool::room_for_idle(int64_t live) const {
  return std::clamp<int64_t>(recent_peak() - live, 0, idle_limit_);
}

// Also forgets any higher peak, so that the idle pages do not come back unless they are needed.
void Pool::shrink_to(int64_t idle) {
  idle_.trim(idle);
  if (idle == 0) spare_ = 0;
  for (int64_t* peak : {&peak_, &earlier_peak_})
    *peak = std::min(*peak, usage_.live + idle_.bytes());
}

// Small tensors, NumPy's arrays and Python's objects would have had the memory that lies idle here.
// So as much as they grow goes back.
void Pool::yield_to_the_rest() {
  const int64_t rest = gauges_.resident_bytes() - usage_.live - idle_.bytes();
  const int64_t growth = rest - least_of_rest_.value_or(rest);
  if (growth >= kLeastGrowth) shrink_to(std::max<int64_t>(idle_.bytes() - growth, 0));
  if (growth >= kLeastGrowth || growth <= 0) least_of_rest_ = rest;
}

// Restores the bounds, after a change or after time has passed.
void Pool::settle() {
  const Time now = gauges_.time();
  // However long the pause was, it ends one period: a server that wakes still has its pages.
  if (now >= period_end_) {
    earlier_peak_ = std::exchange(peak_, 0);
    period_end_ = now + kPeriod;
  }
  peak_ = std::max(peak_, usage_.live);
  idle_.trim(room_for_idle(usage_.live));

  if (idle_.bytes() < kWorthALook) {
    least_of_rest_.reset();
    due_ = idle_.bytes() == 0 ? Time::max() : period_end_;
  } else if (!least_of_rest_ || now >= due_.load()) {
    yield_to_the_rest();
    due_ = now + kBetweenLooks;
  }
}

void Pool::tend_now() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) settle();
}

bool Pool::release_idle() {
  const std::scoped_lock lock(mutex_);
  const bool any = idle_.bytes() > 0;
  shrink_to(0);
  settle();
  return any;
}

void Pool::limit_idle(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  idle_limit_ = bytes;
  if (bytes != kNoLimit) shrink_to(bytes);
  settle();
}

Pool::Usage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  Usage usage = usage_;
  usage.idle = idle_.bytes();
  usage.reused = idle_.reused();
  return usage;
}

Pool& shared_pool() {
  static Pool& pool = *new Pool;
  // In a child this runs after the older handler that frees the mutex.
  [[maybe_unused]] static const int handler =
      pthread_atfork(nullptr, nullptr, [] { pool.release_idle(); });
  return pool;
}

}  // namespace mylib::memory
