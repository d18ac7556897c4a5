#include "mylib/parallel/parallel.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>

#include "mylib/base/fork.h"
#include "mylib/parallel/hints.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Parallel = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(, Parallel, ::testing::ValuesIn(available_backends()), parameter_name);

int64_t sum_below(int64_t n, int64_t grain) {
  const auto add = [](int64_t first, int64_t last, int64_t sum) {
    for (int64_t i = first; i < last; ++i) sum += i;
    return sum;
  };
  return parallel_reduce(0, n, grain, int64_t{0}, add, std::plus());
}

// The threads that run a loop. Each body lingers until `expected` threads have come, if they will.
std::set<std::thread::id> threads_of(int64_t n, int64_t grain, size_t expected) {
  std::mutex mutex;
  std::set<std::thread::id> seen;
  const auto arrive = [&] {
    const std::scoped_lock lock(mutex);
    seen.insert(std::this_thread::get_id());
    return seen.size();
  };
  parallel_for(0, n, grain, [&](int64_t, int64_t) {
    for (int i = 0; arrive() < expected && i < 10000; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  return seen;
}

bool runs_inline(int64_t n, int64_t grain) {
  const auto caller = std::this_thread::get_id();
  std::atomic<int> calls = 0;
  std::atomic<bool> here = true;
  parallel_for(0, n, grain, [&](int64_t, int64_t) {
    ++calls;
    here = here && std::this_thread::get_id() == caller;
  });
  return calls == 1 && here;
}

TEST_P(Parallel, VisitsEachIndexOnce) {
  for (const int64_t n : {1, 2, 7, 100, 4099}) {
    for (const int64_t grain : {0, 1, 3, 64}) {
      std::vector<std::atomic<int>> visits(n);
      parallel_for(-5, n - 5, grain, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) ++visits[i + 5];
      });
      EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), n);
    }
  }
}

TEST_P(Parallel, CoversRangesBeyond32Bits) {
  const int64_t n = int64_t{1} << 61;
  const auto length = [](int64_t first, int64_t last, int64_t) { return last - first; };
  EXPECT_EQ(parallel_reduce(-n, n, int64_t{0}, length, std::plus()), 2 * n);
}

TEST_P(Parallel, EmptyRangesDoNothing) {
  parallel_for(3, 3, [](int64_t, int64_t) { FAIL(); });
  parallel_for(3, -3, [](int64_t, int64_t) { FAIL(); });
  EXPECT_EQ(parallel_reduce(3, 3, 42, [](int64_t, int64_t, int) { return 0; }, std::plus()), 42);
}

TEST_P(Parallel, NegativeGrainIsAnError) {
  EXPECT_THROW(parallel_for(0, 0, -1, [](int64_t, int64_t) {}), std::invalid_argument);
  EXPECT_THROW(sum_below(10, -1), std::invalid_argument);
}

TEST_P(Parallel, SmallRangesAndOneThreadRunInline) {
  EXPECT_TRUE(runs_inline(kGrainSize, kGrainSize));
  EXPECT_EQ(runs_inline(kGrainSize + 1, kGrainSize), GetParam() == "serial");
  host_threads = 1;
  EXPECT_TRUE(runs_inline(1000, 1));
}

TEST_P(Parallel, NestedCallsRunInline) {
  parallel_for(0, 8, 1, [](int64_t, int64_t) { EXPECT_TRUE(runs_inline(1000, 1)); });
  host_is_parallel = true;
  EXPECT_TRUE(runs_inline(1000, 1));
}

TEST_P(Parallel, ABodyThatRunsAloneLeavesNoTrace) {
  const int workers = worker_count();
  detail::run_alone([] {
    detail::run_alone([] { EXPECT_TRUE(runs_inline(1000, 1)); });
    EXPECT_EQ(worker_count(), 1);
  });
  EXPECT_THROW(detail::run_alone([] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_EQ(worker_count(), workers);
}

TEST_P(Parallel, FollowsTheHostsThreadCount) {
  for (const int threads : {2, 5, 3}) {
    host_threads = threads;
    const size_t expected = GetParam() == "serial" ? 1 : threads;
    EXPECT_EQ(threads_of(10000, 1, expected).size(), expected);
  }
}

TEST_P(Parallel, AnExceptionReachesTheCallerAndLeavesNoTrace) {
  const auto fail_at_50 = [](int64_t first, int64_t last) {
    if (first <= 50 && 50 < last) throw std::out_of_range("50");
  };
  EXPECT_THROW(parallel_for(0, 100, 1, fail_at_50), std::out_of_range);
  EXPECT_THROW(parallel_for(0, 100, 1, [](int64_t, int64_t) { throw std::bad_alloc(); }),
               std::bad_alloc);
  EXPECT_THROW(parallel_invoke([] {}, [] { throw std::out_of_range(""); }), std::out_of_range);
  EXPECT_EQ(worker_count(), GetParam() == "serial" ? 1 : 4);
  EXPECT_EQ(sum_below(1000, 1), 499500);
}

TEST_P(Parallel, ReduceCombinesInAnOrderFixedByTheRange) {
  const auto name = [](int64_t first, int64_t, const std::string&) {
    return std::to_string(first);
  };
  const auto join = [](const std::string& a, const std::string& b) {
    return "(" + a + " " + b + ")";
  };
  for (const int threads : {1, 2, 3, 8}) {
    host_threads = threads;
    EXPECT_EQ(parallel_reduce(0, 8, 2, std::string(), name, join), "(((0 2) 4) 6)");
  }
}

TEST_P(Parallel, DoCallsEachWorkerOnce) {
  std::vector<std::atomic<int>> calls(worker_count());
  parallel_do([&](int worker, int workers) { calls.at(worker) += workers; });
  for (const auto& total : calls) EXPECT_EQ(total, std::ssize(calls));
}

TEST_P(Parallel, BoxesCoverSteppedRangesOnceAndNeverShareAWorker) {
  for (const int threads : {1, 3, 8}) {
    host_threads = threads;
    std::vector<std::atomic<int>> visits(2 * 5 * 7);
    std::vector<std::atomic<bool>> busy(worker_count());
    parallel_for(Range{0, 2}, Range{12, -1, -3}, Range{1, 14, 2}, 1,
                 [&](int worker, Range z, Range y, Range x) {
                   EXPECT_FALSE(busy.at(worker).exchange(true));
                   for (int64_t i = 0; i < z.size() * y.size() * x.size(); ++i) {
                     ++visits.at((z[i / x.size() / y.size()] * 35) +
                                 (y[i / x.size() % y.size()] / 3 * 7) + (x[i % x.size()] / 2));
                   }
                   busy[worker] = false;
                 });
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 70);
  }
}

TEST_P(Parallel, AShortOuterRangeStillFillsTheWorkers) {
  std::atomic<int> boxes = 0;
  parallel_for(Range{0, 1}, Range{0, 100}, 10, [&](int, Range, Range x) {
    EXPECT_EQ(x.size(), GetParam() == "serial" ? 100 : 25);
    ++boxes;
  });
  EXPECT_EQ(boxes, worker_count());
}

TEST_P(Parallel, BadRangesThrowAndEmptyOnesDoNothing) {
  const auto never = [](int, auto...) { FAIL(); };
  const Range huge{0, int64_t{1} << 62};
  parallel_for(huge, huge, Range{5, 0}, 1, never);
  EXPECT_THROW(parallel_for(huge, huge, 1, never), std::invalid_argument);
  EXPECT_THROW(parallel_for(Range{0, 5, 0}, 1, never), std::invalid_argument);
  EXPECT_THROW(parallel_for(Range{INT64_MIN, INT64_MAX}, 1, never), std::invalid_argument);
}

TEST_P(Parallel, ReduceTakesSteppedRangesUpToTheEndsOfInt64) {
  const auto add = [](Range part, double sum) {
    for (int64_t i = 0; i < part.size(); ++i) sum += static_cast<double>(INT64_MAX - part[i]);
    return sum;
  };
  EXPECT_EQ(parallel_reduce(Range{INT64_MAX - 10, INT64_MAX, 3}, 1, 0.0, add, std::plus()),
            10 + 7 + 4 + 1);
}

TEST(Hints, LeaveTheResultsOfLoopsAlone) {
  std::array<int, 100> values{};
  int sum = 0;
  int most = 0;
  MYLIB_SIMD_LOOP
  for (int i = 0; i < 100; ++i) values[i] = i;
  MYLIB_SIMD_SUM(sum)
  for (int i = 0; i < 100; ++i) sum += values[i];
  MYLIB_SIMD_MAX(most)
  for (int i = 0; i < 100; ++i) most = std::max(most, values[i]);
  EXPECT_EQ(std::pair(sum, most), std::pair(4950, 99));
}

TEST_P(Parallel, InvokeCallsEachOnce) {
  std::array<int, 5> calls{};
  parallel_invoke();
  parallel_invoke([&] { ++calls[0]; }, [&] { return ++calls[1]; }, [&] { ++calls[2]; },
                  [&] { ++calls[3]; }, [&] { ++calls[4]; });
  EXPECT_EQ(calls, (std::array{1, 1, 1, 1, 1}));
}

TEST_P(Parallel, ManyThreadsMayCallAtOnce) {
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 4; ++threads) {
    callers.emplace_back([threads] {
      host_threads = threads;
      for (int i = 0; i < 20; ++i) EXPECT_EQ(sum_below(1000, 10), 499500);
    });
  }
}

bool holds_in_a_child(detail::FunctionRef<bool()> check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

bool has_openmp() { return available_backends().front() == "openmp"; }

TEST_P(Parallel, AForkedChildDoesNotHangAndHasThreadsIfOpenMpIsThere) {
  ASSERT_EQ(sum_below(1000, 1), 499500);
  const int expected = has_openmp() && GetParam() != "serial" ? host_threads : 1;
  EXPECT_TRUE(
      holds_in_a_child([&] { return worker_count() == expected && sum_below(1000, 1) == 499500; }));
  EXPECT_EQ(sum_below(1000, 1), 499500);
}

TEST_P(Parallel, AForkInsideALoopDoesNotHang) {
  parallel_do([](int /*worker*/, int /*workers*/) {
    EXPECT_TRUE(holds_in_a_child([] { return sum_below(1000, 1) == 499500; }));
  });
}

// As a thread does that keeps a tensor until it ends.
struct LocksWhenDestroyed {
  ~LocksWhenDestroyed() { const std::scoped_lock lock(mutex); }
  std::mutex& mutex = detail::fork_safe_mutex<LocksWhenDestroyed>();
};

TEST_P(Parallel, AForkEndsThreadsBeforeItTakesTheMutexesThatTheyNeed) {
  parallel_do([](int /*worker*/, int /*workers*/) { thread_local const LocksWhenDestroyed kept; });
  EXPECT_TRUE(holds_in_a_child([] { return true; }));
}

TEST_P(Parallel, WorkIsSharedOutOnlyIfItRepaysTheWholeTeam) {
  const auto is_shared = [](int64_t grains, int threads, int cores) {
    host_threads = threads;
    detail::assume_cores(cores);
    std::atomic<int> calls = 0;
    parallel_for(0, grains * kGrainSize, [&](int64_t, int64_t) { ++calls; });
    return calls > 1;
  };
  const bool can = GetParam() != "serial";
  EXPECT_EQ(is_shared(2, 2, 2), can);
  EXPECT_FALSE(is_shared(4, 32, 32));
  EXPECT_EQ(is_shared(16, 32, 32), can);
  EXPECT_FALSE(is_shared(16, 8, 2));
  EXPECT_EQ(is_shared(200, 8, 2), can);
  // Each of a few points may be much work, so a grain that the caller gives is taken at its word.
  EXPECT_EQ(runs_inline(2, 1), !can);
}

TEST_P(Parallel, AnUnknownBackendChangesNothing) {
  EXPECT_THROW(set_backend("fibers"), std::invalid_argument);
  EXPECT_EQ(get_backend(), GetParam());
}

}  // namespace
}  // namespace mylib::testing
