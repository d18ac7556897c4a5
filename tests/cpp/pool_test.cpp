#include "mylib/memory/pool.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bitset>
#include <cstring>
#include <random>
#include <set>
#include <thread>

namespace mylib::memory {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMiB = int64_t{1} << 20;

TEST(SpanSet, HoldsTheBytesThatABitSetDoes) {
  constexpr int kSize = 64;
  char space[kSize];
  std::bitset<kSize> expected;
  SpanSet set(kSize);
  std::mt19937 rng(0);
  for (int step = 0; step < 5000; ++step) {
    const int begin = static_cast<int>(rng() % kSize);
    const int end = std::min(kSize, begin + 1 + static_cast<int>(rng() % 12));
    const bool adds = rng() % 2 == 0;
    set.remove({space + begin, space + end});
    if (adds) set.add({space + begin, space + end});
    for (int i = begin; i < end; ++i) expected[i] = adds;

    std::bitset<kSize> held;
    for (const Span& span : set.spans()) {
      for (const char* byte = span.begin; byte < span.end; ++byte) held[byte - space] = true;
    }
    ASSERT_EQ(held, expected);
    ASSERT_EQ(set.bytes(), expected.count());
    ASSERT_EQ(set.spans().size(), (expected & ~(expected << 1)).count());
  }
}

// A buffer with a mark on each page, which must still be there when it goes back.
class Marked {
 public:
  Marked(Pool& pool, int64_t bytes, char mark = 1)
      : pool_(pool), data_(static_cast<char*>(pool.take(bytes))), bytes_(bytes), mark_(mark) {
    for (int64_t i = bytes_ - 1; i >= 0; i -= 4096) data_[i] = mark_;
  }
  Marked(const Marked&) = delete;
  Marked& operator=(const Marked&) = delete;
  ~Marked() {
    int64_t lost = 0;
    for (int64_t i = bytes_ - 1; i >= 0; i -= 4096) lost += data_[i] != mark_ ? 1 : 0;
    EXPECT_EQ(lost, 0);
    pool_.give_back(data_);
  }

  char* data() const { return data_; }

 private:
  Pool& pool_;
  char* data_;
  int64_t bytes_;
  char mark_;
};

// The clock and the rest of the process are the test's to set.
class PoolTest : public ::testing::Test {
 protected:
  static inline Time now;
  static inline int64_t resident;

  void SetUp() override {
    now = 1s;
    resident = 0;
  }

  void use(int64_t bytes) { const Marked buffer(pool, bytes); }
  // In whole MiB, which leaves out the margins.
  int64_t idle() const { return pool.usage().idle / kMiB; }
  int64_t reused() const { return pool.usage().reused / kMiB; }
  int64_t held() const { return pool.usage().idle + pool.usage().live; }
  void wait(Time time) {
    now += time;
    pool.tend();
  }

  Pool pool{{[] { return now; }, [] { return resident; }}};
};

TEST_F(PoolTest, SplitsAnIdleSpanAndMergesItAgain) {
  const char* first = Marked(pool, 9 * kMiB).data();
  {
    const Marked a(pool, 3 * kMiB, 2);
    const Marked b(pool, 5 * kMiB, 3);
    EXPECT_EQ(a.data(), first);
    EXPECT_EQ((b.data() - first) / kMiB, 3);
  }
  EXPECT_EQ(Marked(pool, 9 * kMiB).data(), first);
  EXPECT_EQ(pool.usage().buffers, 4);
  EXPECT_EQ(pool.usage().served / kMiB, 26);
  EXPECT_EQ(reused(), 17);
}

TEST_F(PoolTest, TakesTheShortestSpanThatFits) {
  const char* shorter = nullptr;
  {
    const Marked a(pool, 8 * kMiB);
    const Marked b(pool, 3 * kMiB);
    const Marked c(pool, 2 * kMiB);
    shorter = b.data();
  }
  EXPECT_EQ(Marked(pool, (2 * kMiB) + 100'000).data(), shorter);
}

TEST_F(PoolTest, MovesIdlePagesIntoABlockThatNoneFits) {
  constexpr int64_t kBytes = 21 * kMiB;
  {
    const Marked a(pool, 11 * kMiB, 7);
    const Marked b(pool, 10 * kMiB, 7);
    std::memset(a.data(), 7, 11 * kMiB);
    std::memset(b.data(), 7, 10 * kMiB);
  }
  auto* data = static_cast<char*>(pool.take(kBytes));
  int64_t old_bytes = 0;
  for (int64_t i = 0; i < kBytes; i += 4096) old_bytes += data[i] == 7 ? 4096 : 0;
  EXPECT_GT(old_bytes, kBytes - 100'000);
  EXPECT_EQ(idle(), 0);
  pool.give_back(data);
}

TEST_F(PoolTest, SurvivesAMappingThatSomeoneHasSplit) {
  {
    const Marked split(pool, kMiB);
    char* middle = split.data() + (kMiB / 2);
    middle -= reinterpret_cast<uintptr_t>(middle) % getpagesize();
    ASSERT_EQ(mprotect(middle, getpagesize(), PROT_READ), 0);
  }
  const Marked longer(pool, 3 * kMiB / 2);
  EXPECT_EQ(pool.usage().idle, 0);
  EXPECT_EQ(pool.usage().reused, 0);
}

TEST_F(PoolTest, SizesThatGrowLeaveNothingBehind) {
  for (int64_t bytes = kMiB; bytes < 30 * kMiB; bytes += 700'001) {
    const Marked buffer(pool, bytes);
    ASSERT_EQ(pool.usage().idle, 0);
  }
}

TEST_F(PoolTest, RandomWorkStaysWithinThePeakAndTheSpareRoom) {
  std::mt19937 rng(0);
  int64_t peak = 0;
  for (const int64_t largest : {2 * kMiB, 7 * kMiB, 40 * kMiB}) {
    std::optional<Marked> slots[6];
    for (int step = 0; step < 200; ++step) {
      auto& slot = slots[rng() % std::size(slots)];
      slot.reset();
      if (rng() % 3 > 0) slot.emplace(pool, kMiB + (rng() % (largest - kMiB)), step);
      peak = std::max(peak, pool.usage().live);
      ASSERT_LE(held(), peak + Pool::kMostSpare);
    }
  }
  EXPECT_EQ(pool.usage().live, 0);
  EXPECT_GT(pool.usage().reused, 0.9 * pool.usage().served);
}

TEST_F(PoolTest, ALoopWhoseBlocksDoNotPackSettlesDown) {
  const auto loop = [&] {
    std::set<char*> places;
    for (const int count : {3, 2}) {
      std::optional<Marked> slots[3];
      for (int i = 0; i < count; ++i)
        places.insert(slots[i].emplace(pool, 4 * kMiB / count).data());
    }
    return places;
  };
  loop();
  const std::set<char*> places = loop();
  const Pool::Usage before = pool.usage();
  for (int i = 0; i < 4; ++i) {
    wait(Pool::kPeriod);
    EXPECT_EQ(loop(), places);
  }
  EXPECT_EQ(pool.usage().reused - before.reused, pool.usage().served - before.served);
  EXPECT_LE(idle(), 8);
}

TEST_F(PoolTest, ForgetsAPeakAfterTwoPeriodsOfSmallerWork) {
  use(20 * kMiB);
  for (const int64_t expected : {20, 2, 2}) {
    now += Pool::kPeriod;
    use(2 * kMiB);
    EXPECT_EQ(idle(), expected);
  }
  wait(Pool::kPeriod);
  wait(Pool::kPeriod - 1ms);
  EXPECT_EQ(idle(), 2);
  wait(1ms);
  EXPECT_EQ(pool.usage().idle, 0);
}

TEST_F(PoolTest, AProgramThatWakesFindsItsPages) {
  for (int request = 0; request < 3; ++request) {
    wait(1h);
    use(5 * kMiB);
  }
  EXPECT_EQ(reused(), 10);
}

TEST_F(PoolTest, GivesBackAsMuchAsTheRestOfTheProcessGrows) {
  resident = 500 * kMiB;
  use(100 * kMiB);
  resident += kMiB;
  wait(20ms);
  EXPECT_EQ(idle(), 100);
  resident += 29 * kMiB;
  wait(20ms);
  EXPECT_EQ(idle(), 70);
  resident -= 30 * kMiB;  // Those that it gave back.
  wait(20ms);
  EXPECT_EQ(idle(), 70);
  resident += 300 * kMiB;
  wait(20ms);
  EXPECT_EQ(pool.usage().idle, 0);
}

TEST_F(PoolTest, KeepsToALimitAndLeavesLiveBlocksAlone) {
  const Marked kept(pool, 3 * kMiB);
  use(10 * kMiB);
  pool.limit_idle(4 * kMiB);
  EXPECT_EQ(pool.usage().idle, 4 * kMiB);
  use(10 * kMiB);
  EXPECT_EQ(pool.usage().idle, 4 * kMiB);
  EXPECT_TRUE(pool.release_idle());
  EXPECT_FALSE(pool.release_idle());
  EXPECT_EQ(held() / kMiB, 3);
}

TEST_F(PoolTest, AnImpossibleRequestGetsNullAndSetsNoPeak) {
  for (const size_t bytes : {size_t{1} << 59, SIZE_MAX / 2, SIZE_MAX}) {
    EXPECT_EQ(pool.take(bytes), nullptr);
  }
  EXPECT_EQ(pool.usage().buffers, 0);
  use(3 * kMiB);
  use(5 * kMiB);
  EXPECT_EQ(idle(), 5);
}

TEST_F(PoolTest, KnowsItsBuffersFromAllOtherAddresses) {
  std::set<uintptr_t> offsets;
  std::optional<Marked> slots[16];
  for (auto& slot : slots) {
    char* data = slot.emplace(pool, kMiB).data();
    offsets.insert(reinterpret_cast<uintptr_t>(data) % 4096);
    for (int64_t i = -8192; i < 8192; i += 8) ASSERT_EQ(pool.owns(data + i), i == 0);
  }
  EXPECT_GT(offsets.size(), 4);
  for (const uintptr_t offset : offsets) EXPECT_TRUE(offset > 0 && offset % 64 == 0);
  char* stale = Marked(pool, kMiB).data();
  EXPECT_FALSE(pool.owns(stale));
  EXPECT_FALSE(pool.owns(nullptr));
}

TEST_F(PoolTest, DeclinesBeforeTheProcessRunsOutOfMappings) {
  std::vector<void*> buffers;
  while (void* data = pool.take(1)) buffers.push_back(data);
  EXPECT_EQ(buffers.size(), Pool::kMostBlocks);
  for (void* data : buffers) pool.give_back(data);
  use(kMiB);
}

TEST(SharedPool, ServesThreadsWhileChildrenFork) {
  Pool& pool = shared_pool();
  const Marked inherited(pool, kMiB);
  std::vector<std::jthread> threads;
  for (int mark = 1; mark <= 3; ++mark) {
    threads.emplace_back([&pool, mark](const std::stop_token& stop) {
      std::mt19937 rng(mark);
      while (!stop.stop_requested()) {
        const Marked buffer(pool, kMiB + (rng() % (4 * kMiB)), mark);
        EXPECT_TRUE(pool.owns(buffer.data()));
        pool.tend();
        if (rng() % 32 == 0) pool.release_idle();
      }
    });
  }
  while (pool.usage().buffers < 300) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      const bool starts_empty = pool.usage().idle == 0;
      pool.give_back(inherited.data());
      _exit(starts_empty && pool.take(2 * kMiB) != nullptr ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace mylib::memory
