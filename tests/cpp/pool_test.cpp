#include "mylib/memory/pool.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <fstream>
#include <latch>
#include <random>
#include <set>
#include <thread>

namespace mylib::memory {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = kKiB * kKiB;

char* page_of(char* address) {
  return address - (reinterpret_cast<uintptr_t>(address) % page_size());
}

// A buffer that is written whole, and must still hold that when it goes back.
class Marked {
 public:
  Marked(Pool& pool, int64_t bytes, char mark = 1)
      : pool_(pool), data_(static_cast<char*>(pool.take(bytes))), bytes_(bytes), mark_(mark) {
    std::memset(data_, mark_, bytes_);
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
  char* block() const { return page_of(data_); }

 private:
  Pool& pool_;
  char* data_;
  int64_t bytes_;
  char mark_;
};

int64_t offered_bytes() {
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word && word != "LazyFree:";) {
  }
  int64_t kibibytes = 0;
  file >> kibibytes;
  return kibibytes * kKiB;
}

// Time and the rest of the process are the test's to set.
class PoolTest : public ::testing::Test {
 protected:
  static inline Pool* current;
  static inline int64_t rest;
  static inline int64_t next_growth;  // Of the rest, right after it is next read.
  static inline bool is_rationed;

  void SetUp() override {
    current = &pool;
    rest = 100 * kMiB;
    is_rationed = false;
    pool.set_use(Pool::Use::kOn);
  }

  void use(int64_t bytes) { const Marked buffer(pool, bytes); }
  // In whole MiB, which leaves out the margins.
  int64_t idle() const { return pool.usage().idle / kMiB; }
  int64_t reused() const { return pool.usage().reused / kMiB; }
  static int64_t held() { return current->usage().idle + current->usage().live; }
  static int64_t resident() {
    return std::exchange(rest, rest + std::exchange(next_growth, 0)) + held();
  }
  void look(int times) {
    for (int i = 0; i < times * Pool::kTicksInALook; ++i) pool.tick();
  }

  Pool pool{{resident, [] { return is_rationed; }, /*has_thread=*/false}};
};

TEST_F(PoolTest, SplitsAnIdleSpanAndMergesItAgain) {
  const char* first = Marked(pool, 9 * kMiB).block();
  {
    const Marked a(pool, 3 * kMiB, 2);
    const Marked b(pool, 5 * kMiB, 3);
    EXPECT_EQ(a.block(), first);
    EXPECT_EQ((b.data() - first) / kMiB, 3);
  }
  EXPECT_EQ(Marked(pool, 9 * kMiB).block(), first);
  EXPECT_EQ(pool.usage().buffers, 4);
  EXPECT_EQ(pool.usage().served / kMiB, 26);
  EXPECT_EQ(reused(), 17);
}

TEST_F(PoolTest, TakesTheShortestSpanThatFits) {
  std::optional<Marked> slots[5];
  char* places[5];
  for (int i = 0; i < 5; ++i) places[i] = slots[i].emplace(pool, (8 - i) * kMiB).block();
  for (const int i : {0, 2, 4}) slots[i].reset();
  EXPECT_EQ(Marked(pool, 5 * kMiB).block(), places[2]);
}

TEST_F(PoolTest, PrefersTheVeryPlaceOfARecentBlockOfTheSameSize) {
  const char* place = nullptr;
  {
    const Marked before(pool, kMiB);
    place = Marked(pool, 4 * kMiB).block();
  }
  EXPECT_EQ(Marked(pool, 4 * kMiB).block(), place);
}

TEST_F(PoolTest, SmallAndLargeBuffersSharePages) {
  {
    std::deque<Marked> small;
    for (int i = 0; i < 20; ++i) small.emplace_back(pool, kMiB);
  }
  use(20 * kMiB);
  EXPECT_EQ(reused(), 20);
}

// Gaps of 10 MiB between blocks that stay.
class GapsTest : public PoolTest {
 protected:
  void SetUp() override {
    PoolTest::SetUp();
    std::deque<Marked> gone;
    for (int i = 0; i < 6; ++i) {
      gaps.push_back(gone.emplace_back(pool, 10 * kMiB, 7).data());
      kept.emplace_back(pool, kMiB);
    }
  }

  std::vector<char*> gaps;
  std::deque<Marked> kept;
};

TEST_F(GapsTest, PagesMoveIntoABlockThatNoneFits) {
  auto* data = static_cast<char*>(pool.take(50 * kMiB));
  int64_t old_bytes = 0;
  for (int64_t i = 0; i < 50 * kMiB; i += 4096) old_bytes += data[i] == 7 ? 4096 : 0;
  EXPECT_GT(old_bytes, 32 * kMiB);
  EXPECT_LE(held(), (67 + 16) * kMiB);
  pool.give_back(data);
}

TEST_F(GapsTest, AMoveMayFailOnAMappingThatSomeoneHasSplit) {
  for (char* gap : gaps) {
    for (int64_t i = kMiB; i < 10 * kMiB; i += kMiB)
      ASSERT_EQ(madvise(page_of(gap + i), page_size(), MADV_DONTDUMP), 0);
  }
  const Marked longer(pool, 50 * kMiB);
  EXPECT_LE(held(), (67 + 16) * kMiB);
}

TEST_F(PoolTest, GoesElsewhereIfAnotherHasMappedTheNextAddresses) {
  const Marked first(pool, kMiB);
  const Span theirs{huge_pages_around({first.data(), first.data() + kMiB}).end + kHugePage,
                    first.data() + (5 * kMiB)};
  const Span page = theirs.first(page_size());
  ASSERT_TRUE(map_pages(page));
  *page.begin = 9;
  use(20 * kMiB);
  use(30 * kMiB);
  pool.release_idle();
  EXPECT_EQ(*page.begin, 9);
  EXPECT_FALSE(Pool::owns(page.begin));
  unmap_pages(page);
}

TEST_F(PoolTest, SizesThatGrowLeaveNothingBehind) {
  for (int64_t bytes = kMiB; bytes < 40 * kMiB; bytes += 700'001) {
    const Marked buffer(pool, bytes);
    ASSERT_EQ(pool.usage().idle, 0);
  }
  EXPECT_GT(pool.usage().reused, 0.9 * pool.usage().served);
}

TEST_F(PoolTest, RandomWorkStaysWithinThePeakAndTheSpareRoom) {
  std::mt19937 rng(0);
  int64_t peak = 0;
  for (const int64_t largest : {2 * kMiB, 7 * kMiB, 50 * kMiB}) {
    std::optional<Marked> slots[6];
    for (int step = 0; step < 150; ++step) {
      auto& slot = slots[rng() % std::size(slots)];
      slot.reset();
      if (rng() % 3 > 0) slot.emplace(pool, kMiB + (rng() % (largest - kMiB)), step);
      if (rng() % 20 == 0) look(1);
      peak = std::max(peak, pool.usage().live);
      ASSERT_LE(held(), peak + std::max(16 * kMiB, peak / 4));
    }
  }
  EXPECT_EQ(pool.usage().live, 0);
  EXPECT_GT(pool.usage().reused, 0.8 * pool.usage().served);
}

TEST_F(PoolTest, ACacheThatIsReplacedAtRandomSettlesDown) {
  std::mt19937 rng(0);
  std::optional<Marked> slots[40];
  const auto fresh_share = [&] {
    const Pool::Usage before = pool.usage();
    for (int step = 0; step < 300; ++step) {
      auto& slot = slots[rng() % std::size(slots)];
      slot.reset();
      slot.emplace(pool, kMiB + (rng() % (3 * kMiB)), step);
    }
    const Pool::Usage after = pool.usage();
    return 1 - (static_cast<double>(after.reused - before.reused) / (after.served - before.served));
  };
  EXPECT_GT(fresh_share(), 0.1);
  EXPECT_LT(fresh_share(), 0.02);
}

TEST_F(PoolTest, PagesGoBackOnceTheProgramHasMovedOn) {
  use(20 * kMiB);
  for (int i = 0; i < Heap::kAgeToRelease; ++i) {
    ASSERT_EQ(idle(), 20);
    use(kMiB);
    look(1);
  }
  EXPECT_EQ(idle(), 2);
  EXPECT_TRUE(pool.tick());
  look(Heap::kAgeToRelease);
  EXPECT_EQ(pool.usage().idle, 0);
  EXPECT_FALSE(pool.tick());
}

TEST_F(GapsTest, TheyGoBackAndTheirNeighboursStay) {
  look(Heap::kAgeToRelease);
  EXPECT_EQ(pool.usage().idle, 0);
  for (char* gap : gaps) {
    unsigned char is_resident = 0;
    mincore(page_of(gap + (10 * kMiB)), page_size(), &is_resident);
    EXPECT_EQ(is_resident & 1, 0);
  }
}

TEST_F(PoolTest, GivesBackAsMuchAsTheRestOfTheProcessGrows) {
  const Marked kept(pool, 50 * kMiB);
  use(100 * kMiB);
  for (const auto& [growth, expected] :
       {std::pair{0, 100}, {1, 100}, {29, 70}, {0, 70}, {-30, 70}, {20, 50}, {300, 0}}) {
    rest += growth * kMiB;
    pool.tick();
    EXPECT_NEAR(idle(), expected, 2);
  }
}

TEST_F(PoolTest, CatchesUpWithARestThatKeepsGrowingAndOffersWhatIsLeft) {
  use(200 * kMiB);
  pool.tick();
  rest += 40 * kMiB;
  pool.tick();
  EXPECT_EQ(offered_bytes(), 0);
  rest += 40 * kMiB;
  next_growth = 40 * kMiB;
  pool.tick();
  ASSERT_LE(idle(), 80);
  const int64_t offered = offered_bytes();
  look(Heap::kAgeToOffer);
  if (offered_bytes() == 0) GTEST_SKIP() << "An emulator may ignore an offer";
  EXPECT_GT(offered, 70 * kMiB);
}

TEST_F(GapsTest, TheFillingOfANewBlockIsNoGrowthOfTheRest) {
  void* data = pool.take(15 * kMiB);
  for (const int64_t filled : {-15, 15}) {
    rest += filled * kMiB;
    pool.tick();
  }
  EXPECT_EQ(idle(), 60);
  pool.give_back(data);
}

TEST_F(PoolTest, KeepsLittleInAPauseAndNothingWhenOff) {
  std::optional<Marked> kept(std::in_place, pool, 30 * kMiB);
  use(30 * kMiB);
  pool.set_use(Pool::Use::kPaused);
  EXPECT_EQ(pool.take(kMiB), nullptr);
  EXPECT_NEAR(idle(), 15, 1);
  kept.reset();
  EXPECT_NEAR(idle(), 15, 1);
  pool.set_use(Pool::Use::kOff);
  EXPECT_EQ(held(), 0);
  EXPECT_FALSE(pool.release_idle());
}

TEST_F(PoolTest, StepsAsideWhereverItFirstMeetsALimit) {
  for (int where = 0; where < 3; ++where) {
    is_rationed = false;
    pool.set_use(Pool::Use::kOn);
    std::optional<Marked> kept(std::in_place, pool, 3 * kMiB);
    use(5 * kMiB);
    is_rationed = true;
    if (where == 0) look(1);
    if (where == 1) kept.reset();
    EXPECT_EQ(pool.take(where == 2 ? 6 * kMiB : kMiB), nullptr);
    kept.reset();
    EXPECT_EQ(held(), 0);
  }
}

TEST_F(PoolTest, DeclinesTinyAndImpossibleRequests) {
  for (const size_t bytes : {size_t{0}, size_t{63} << 10, size_t{1} << 48, SIZE_MAX / 2, SIZE_MAX})
    EXPECT_EQ(pool.take(bytes), nullptr);
  EXPECT_EQ(pool.usage().buffers, 0);
  use(3 * kMiB);
  use(5 * kMiB);
  EXPECT_EQ(idle(), 5);
}

TEST_F(PoolTest, NoLoopIsStuckWithOnePlaceInTheCache) {
  constexpr int kRounds = 160;
  for (const int buffers_in_a_round : {1, 2, 16, 63}) {
    std::array<int, 16> times_at_line{};  // Of a KiB.
    for (int i = 0; i < kRounds * buffers_in_a_round; ++i) {
      void* data = pool.take(kMiB);
      if (i % buffers_in_a_round == 0) times_at_line[reinterpret_cast<uintptr_t>(data) / 64 % 16]++;
      pool.give_back(data);
    }
    EXPECT_LT(std::ranges::max(times_at_line), kRounds / 4) << buffers_in_a_round;
  }
}

TEST_F(PoolTest, KnowsItsBuffersAndSpreadsThemOverTheCache) {
  std::set<uintptr_t> offsets;
  std::optional<Marked> slots[16];
  for (auto& slot : slots) {
    EXPECT_TRUE(Pool::owns(slot.emplace(pool, kMiB).data()));
    offsets.insert(reinterpret_cast<uintptr_t>(slot->data()) % 4096);
  }
  EXPECT_GT(offsets.size(), 4);
  for (const uintptr_t offset : offsets) EXPECT_TRUE(offset > 0 && offset % 64 == 0);
  const std::vector<char> small(10);
  const std::vector<char> large(40 * kMiB);
  for (const char* other : {small.data(), large.data(), static_cast<const char*>(nullptr)})
    EXPECT_FALSE(Pool::owns(other));
}

TEST_F(PoolTest, ABufferOfAnySizeHasAMarginInsideItsBlock) {
  for (int64_t bytes = kMiB - 300; bytes < kMiB + 300; bytes += 4) {
    const Marked buffer(pool, bytes);
    ASSERT_LE(buffer.data() + bytes + 64, buffer.block() + pool.usage().live);
    ASSERT_LT(pool.usage().live, bytes + page_size() + 128);
  }
}

TEST_F(PoolTest, UnwrittenBuffersGetFewResidentPagesUnlessTheyProveToBeFilled) {
  const auto take_eight = [&](bool fills) {
    std::vector<void*> buffers;
    for (int i = 0; i < 8; ++i) {
      if (void* data = pool.take(8 * kMiB)) buffers.push_back(data);
      for (int temporary = 0; temporary < 40; ++temporary) use(2 * kMiB);
    }
    for (void* data : buffers) {
      std::memset(data, 1, fills ? 8 * kMiB : 100 * kKiB);
      pool.give_back(data);
    }
    return buffers.size();
  };
  use(70 * kMiB);
  EXPECT_EQ(take_eight(false), 2);
  EXPECT_EQ(take_eight(true), 2);
  EXPECT_EQ(take_eight(true), 8);
}

TEST_F(PoolTest, ABufferFarBeyondTheIdlePagesGetsNoneOfThem) {
  use(20 * kMiB);
  pool.give_back(pool.take(500 * kMiB));
  EXPECT_EQ(reused(), 0);
}

TEST_F(PoolTest, ThreadsKeepTheirOwnSmallBlocksAndLeaveThemToLaterOnes) {
  use(kMiB);
  const char* mine = Marked(pool, kMiB).block();
  std::set<const char*> theirs;
  for (int i = 0; i < 3; ++i) std::jthread([&] { theirs.insert(Marked(pool, kMiB).block()); });
  EXPECT_EQ(theirs.size(), 1);
  EXPECT_FALSE(theirs.contains(mine));
}

TEST_F(PoolTest, ThreadsThatTakeTurnsDoNotAddUpTheirPeaks) {
  constexpr int kThreads = 6;
  std::mutex turn;
  std::latch all_done(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      {
        const std::scoped_lock lock(turn);
        std::deque<Marked> buffers;
        for (int i = 0; i < 40; ++i) buffers.emplace_back(pool, kMiB);
      }
      all_done.arrive_and_wait();
    });
  }
  threads.clear();
  EXPECT_LE(idle(), 40 + 16 + 3);
  EXPECT_GT(reused(), 4 * 40);
}

TEST(SharedPool, ServesThreadsWhileChildrenFork) {
  Pool& pool = shared_pool();
  pool.set_use(Pool::Use::kOn);
  const Marked inherited(pool, kMiB);
  std::atomic<Marked*> passed = nullptr;  // So that threads give back each other's.
  std::vector<std::jthread> threads;
  for (int mark = 1; mark <= 3; ++mark) {
    threads.emplace_back([&, mark](const std::stop_token& stop) {
      std::mt19937 rng(mark);
      while (!stop.stop_requested()) {
        delete passed.exchange(new Marked(pool, kMiB + (rng() % (2 * kMiB)), mark));
        if (rng() % 64 == 0) pool.release_idle();
      }
    });
  }
  for (int i = 1; i <= 20; ++i) {
    const int64_t before = pool.usage().buffers;
    while (pool.usage().buffers < before + 50) std::this_thread::yield();
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      const bool starts_empty = pool.usage().idle == 0;
      _exit(starts_empty && *inherited.data() == 1 && pool.take(2 * kMiB) != nullptr ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  threads.clear();
  delete passed;
  pool.set_use(Pool::Use::kOff);
}

}  // namespace
}  // namespace mylib::memory
