#include "mylib/memory/pool.h"

#include <new>
#include <random>

#include "mylib/base/fork.h"
#include "mylib/memory/poison.h"

namespace mylib::memory {
namespace {

constexpr int64_t kMebibyte = int64_t{1} << 20;
// No address space is as large, and sums of such sizes do not overflow.
constexpr size_t kMostBytes = size_t{1} << 48;
// From here glibc always maps a buffer afresh, and a system call is nothing beside writing it.
constexpr int64_t kVeryLarge = 32 * kMebibyte;
// glibc holds on to as much without telling the system.
constexpr int64_t kNeverOffered = 64 * kMebibyte;
constexpr int64_t kIdleInAPause = 16 * kMebibyte;

// Kernels such as XNNPACK's read a little outside their buffers, which malloc's blocks forgive.
constexpr int64_t kMargin = detail::kCacheLine;
// Buffers at the same offset in such a stretch compete for the same sets of the L1 cache, and a
// cumsum down 2,048 columns takes twice as long.
constexpr int64_t kColours = 64 * detail::kCacheLine;

// At the start of a block, in the margin before its buffer.
struct Header {
  Heap::Block block;
  Heap* heap;
  int64_t bytes;
};
static_assert(sizeof(Header) < kMargin);

Header& header_of(void* data) {
  return *reinterpret_cast<Header*>(static_cast<char*>(data) -
                                    (reinterpret_cast<uintptr_t>(data) % kColours));
}

// Draws one of the offsets that the buffer has room for. A loop gets the same block again and
// again, so an offset that went with the block, or came in turn, could be a bad one in all its
// rounds.
char* place_buffer(const Header& header) {
  thread_local std::minstd_rand draw;
  const Span block = header.block.span;
  const uint64_t places = std::min(block.size() - header.bytes, kColours) / kMargin - 1;
  char* data = block.begin + ((1 + (draw() % places)) * kMargin);
  char* after_header = reinterpret_cast<char*>(new (block.begin) Header(header) + 1);
  poison(after_header, data - after_header);
  poison(data + header.bytes, block.end - (data + header.bytes));
  return data;
}

// How far a new block may take live and idle bytes together beyond the peak of live ones. Blocks
// of mixed sizes leave gaps, as in malloc's heap, and closing those all the time would take
// longer than the program's own work.
int64_t spare_room(int64_t peak, int64_t block) {
  return std::max(16 * kMebibyte, block < kVeryLarge ? peak / 4 : peak / 16);
}

void update(std::atomic<int64_t>& value, auto change) {
  int64_t old = value.load(std::memory_order_relaxed);
  while (change(old) != old && !value.compare_exchange_weak(old, change(old))) {
  }
}

// The heaps' books are on malloc's heap. If that fails, pages leak and the program goes on.
void unless_out_of_memory(auto work) noexcept {
  try {
    work();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace

Pool::Pool(Surroundings surroundings)
    : surroundings_(surroundings), ticker_(kBetweenTicks, [this] { return tick(); }) {}

// The first of those that the fewest threads have, so a new thread finds the pages of one that
// ended.
int Pool::arena_of_this_thread() {
  static std::array<std::atomic<int>, kArenas> threads;
  struct Seat {
    int arena = static_cast<int>(std::ranges::min_element(threads) - threads.begin());
    Seat() { threads[arena] += 1; }
    ~Seat() { threads[arena] -= 1; }
  };
  // Tensors may be made after the seat has gone, by other destructors.
  thread_local const int arena = [] {
    thread_local const Seat seat;
    return seat.arena;
  }();
  return arena;
}

void Pool::set_use(Use use) {
  if (use == Use::kOn) has_stepped_aside_ = false;
  use_ = use;
  if (use == Use::kPaused) unless_out_of_memory([&] { shrink_to(idle_limit()); });
  if (use == Use::kOff) {
    const std::scoped_lock stop(ticker_);
    release_idle();
  }
}

void* Pool::take(size_t bytes) {
  if (std::cmp_less(bytes, least_buffer()) || bytes > kMostBytes || !is_on() || has_stepped_aside_)
    return nullptr;
  void* data = nullptr;
  unless_out_of_memory([&] { data = take_or_throw(static_cast<int64_t>(bytes)); });
  return data;
}

void* Pool::take_or_throw(int64_t bytes) {
  const bool is_large = bytes >= kHugePage;
  if (is_large && unwritten_.pile_up(bytes)) return nullptr;
  const int64_t size = round_up_to_pages(bytes + (2 * kMargin));
  Arena* arena = &arenas_[is_large ? 0 : arena_of_this_thread()];
  Heap::Block block = arena->heap.reuse(size);
  if (block.span.empty()) block = new_block(size, arena);
  if (block.span.empty()) return nullptr;

  const int64_t live = live_ += size;
  update(peak_, [&](int64_t peak) { return std::max(peak, live); });
  if (block.fresh > 0) being_filled_ += block.fresh;
  arena->buffers += 1;
  arena->served += size;
  arena->reused += size - block.fresh;
  char* data = place_buffer({block, &arena->heap, bytes});
  if (is_large && block.fresh < size / 2) unwritten_.watch({data, data + bytes});
  return data;
}

// No idle span of the arena is long enough. Changes `arena` to the one that the block is from.
Heap::Block Pool::new_block(int64_t size, Arena*& arena) {
  if (surroundings_.is_rationed()) {
    step_aside();
    return {};
  }
  // Few of its faults would be saved, and a buffer so far beyond the others is often a sparse one.
  if (size >= kVeryLarge && size > 2 * idle_bytes()) trim_to(0);

  const int64_t live = live_ + size;
  const int64_t peak = std::max(peak_.load(), live);
  const int64_t room = peak + spare_room(peak, size) - live;
  const int64_t excess = idle_bytes() - room;
  for (Arena& other : arenas_) {
    if (excess <= 0 || &other == arena || other.heap.idle_bytes() < size) continue;
    if (const Heap::Block block = other.heap.reuse(size); !block.span.empty()) {
      arena = &other;
      return block;
    }
  }
  const Heap::Block block = arena->heap.grow(size, excess);
  trim_to(room);
  return block;
}

void Pool::give_back(void* data) noexcept {
  const auto [block, heap, bytes] = header_of(data);
  if (bytes >= kHugePage)
    unwritten_.forget({static_cast<char*>(data), static_cast<char*>(data) + bytes});
  const Span span = block.span;
  if (being_filled_ != 0) being_filled_ = 0;
  const bool is_worth_a_check = block.fresh > 0 || span.size() >= kVeryLarge;
  live_ -= span.size();
  unless_out_of_memory([&, &heap = *heap] {
    if (is_worth_a_check) {
      allow_access(span);
      if (!may_keep(span)) return heap.discard(span);
    }
    heap.keep(span);
    if (!is_on() || has_stepped_aside_) trim_to(idle_limit());
    if (surroundings_.has_thread && idle_limit() > 0 && !ticker_.wake()) step_aside();
  });
}

// This takes system calls.
bool Pool::may_keep(Span block) {
  const bool is_locked = are_locked(block);
  if (surroundings_.is_rationed() || (is_locked && are_new_pages_locked())) step_aside();
  return !is_locked;
}

int64_t Pool::idle_bytes() const {
  int64_t bytes = 0;
  for (const Arena& arena : arenas_) bytes += arena.heap.idle_bytes();
  return bytes;
}

int64_t Pool::idle_limit() const {
  const Use use = use_;
  if (use == Use::kOff || has_stepped_aside_) return 0;
  return use == Use::kPaused ? kIdleInAPause : std::numeric_limits<int64_t>::max();
}

void Pool::trim_to(int64_t idle) {
  const auto idle_of = [](const Arena& arena) { return arena.heap.idle_bytes(); };
  for (int tries = 0; tries < kArenas && idle_bytes() > idle; ++tries)
    std::ranges::max_element(arenas_, {}, idle_of)->heap.release(idle_bytes() - idle);
}

// Also forgets any higher peak, so that the idle pages do not come back unless they are needed.
void Pool::shrink_to(int64_t idle) {
  trim_to(idle);
  const int64_t held = live_ + idle_bytes();
  update(peak_, [&](int64_t peak) { return std::min(peak, held); });
}

void Pool::step_aside() {
  has_stepped_aside_ = true;
  shrink_to(0);
}

bool Pool::release_idle() noexcept {
  const bool any = idle_bytes() > 0;
  unless_out_of_memory([&] { shrink_to(0); });
  return any;
}

// Small tensors, NumPy's arrays and Python's objects would have had the memory that lies idle here.
// So as much as they grow goes back. NumPy fills its huge pages faster than small ones can go, so
// if one round does not catch up, the system may first take all that it needs.
void Pool::yield_to_the_rest() {
  for (bool is_behind = false; idle_bytes() > 0; is_behind = true) {
    const int64_t held = live_ + idle_bytes();
    const int64_t being_filled = being_filled_;
    const int64_t resident = surroundings_.resident_bytes();
    const int64_t rest = resident - held;
    const int64_t growth = rest - least_of_rest_.value_or(rest + being_filled);
    // Any program's heap moves by less.
    if (growth < std::max(8 * kMebibyte, resident / 16)) {
      least_of_rest_ = std::min(rest - growth, rest + being_filled);
      return;
    }
    if (is_behind) {
      for (Arena& arena : arenas_) arena.heap.offer_all();
    }
    shrink_to(std::max<int64_t>(idle_bytes() - growth, 0));
    least_of_rest_ = rest;
  }
}

// A merge takes 0.4 ms, or ten times that if the system must first find a huge page, and holds up
// whoever writes there. So while the program is busy, merges get about the share of the time that
// huge pages save.
void Pool::merge_frames() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds kTick = kBetweenTicks;
  const auto worked = cpu_time_of_other_threads();
  const bool is_busy = worked - std::exchange(others_have_worked_, worked) > kTick / 10;
  const auto share = is_busy ? kTick / 32 : kTick;
  time_to_merge_ = std::min(time_to_merge_ + share, share);
  for (Arena& arena : arenas_) {
    while (time_to_merge_.count() > 0) {
      const Clock::time_point start = Clock::now();
      if (!arena.heap.merge_a_frame()) break;
      time_to_merge_ -= Clock::now() - start;
    }
  }
}

bool Pool::tick() {
  unless_out_of_memory([&] {
    if (peak_ >= kVeryLarge) yield_to_the_rest();
    ticks_ += 1;
    if (ticks_ % kTicksInALook == 0) {
      if (surroundings_.is_rationed()) step_aside();
      const bool offers = idle_bytes() > kNeverOffered;
      for (Arena& arena : arenas_) arena.heap.look(offers);
    }
    merge_frames();
  });
  if (idle_bytes() > 0) return true;
  least_of_rest_.reset();
  return false;
}

Pool::Usage Pool::usage() const {
  Usage usage{.live = live_, .idle = idle_bytes()};
  for (const Arena& arena : arenas_) {
    usage.buffers += arena.buffers;
    usage.served += arena.served;
    usage.reused += arena.reused;
  }
  return usage;
}

void Pool::before_fork() {
  ticker_.lock();
  release_idle();
  unwritten_.lock();
  for (Arena& arena : arenas_) arena.heap.lock();
  unless_out_of_memory([&] {
    // A driver advises on the pages that it pins, and takes that back itself. Without its advice,
    // the fork would copy them all, or on an older Linux part them from the device.
    if (live_ == 0 || has_pinned_pages()) return;
    for (const Arena& arena : arenas_) arena.heap.take_back_advice();
  });
}

void Pool::after_fork() {
  for (Arena& arena : arenas_) arena.heap.unlock();
  unwritten_.unlock();
  ticker_.unlock();
}

void Pool::after_fork_in_child() {
  after_fork();
  release_idle();  // Another thread may have given a block back just before the heaps were held.
}

Pool& shared_pool() {
  static Pool& pool = *new Pool;
  constexpr auto kBefore = [] {
    detail::before_fork();
    pool.before_fork();
  };
  constexpr auto kInChild = [] { pool.after_fork_in_child(); };
  [[maybe_unused]] static const int handlers =
      pthread_atfork(kBefore, [] { pool.after_fork(); }, kInChild);
  return pool;
}

void will_be_written(void* data, int64_t bytes) {
  if (bytes < 2 * kHugePage) return;  // Then it may hold no whole one.
  if (Pool::owns(data) && header_of(data).block.fresh == 0) return;
  prefer_huge_pages(huge_pages_in({static_cast<char*>(data), static_cast<char*>(data) + bytes}));
}

}  // namespace mylib::memory
