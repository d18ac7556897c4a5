// A host that uses oneTBB itself keeps the limit that it has set.
#ifndef MYLIB_SANITIZE_THREADS
#include <oneapi/tbb/global_control.h>

#include <atomic>

#include "mylib/parallel/parallel.h"
#include "support.h"

namespace mylib::testing {
namespace {

using TbbHost = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(, TbbHost, ::testing::Values("tbb"), parameter_name);

constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;

size_t limit() { return tbb::global_control::active_value(kLimit); }

size_t limit_during_a_call() {
  std::atomic<size_t> seen = 0;
  parallel_do([&](int /*worker*/, int /*workers*/) { seen = limit(); });
  return seen;
}

TEST_P(TbbHost, ACallWithMoreThreadsThanCoresLeavesNoLimitBehind) {
  const size_t cores = limit();
  host_threads = static_cast<int>(cores) + 2;
  EXPECT_EQ(limit_during_a_call(), cores + 2);
  EXPECT_EQ(limit(), cores);
}

TEST_P(TbbHost, ItsOwnLimitHoldsWhetherHigherOrLower) {
  host_threads = static_cast<int>(limit()) + 2;
  for (const size_t own : {limit() + 6, limit() + 1, size_t{1}}) {
    const tbb::global_control hosts(kLimit, own);
    EXPECT_EQ(limit_during_a_call(), own);
    EXPECT_EQ(limit(), own);
  }
}

}  // namespace
}  // namespace mylib::testing
#endif
