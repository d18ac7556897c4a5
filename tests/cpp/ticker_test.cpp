#include "mylib/memory/ticker.h"

#include <gtest/gtest.h>

#include <csignal>

namespace mylib::memory {
namespace {

using namespace std::chrono_literals;

void wait_for(const std::atomic<int>& count, int least) {
  while (count < least) std::this_thread::yield();
}

TEST(Ticker, TicksUntilThereIsNoMoreToDo) {
  std::atomic<int> ticks = 0;
  Ticker ticker(0ms, [&] { return ++ticks < 5; });
  ASSERT_TRUE(ticker.wake());
  wait_for(ticks, 5);
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(ticks, 5);
}

TEST(Ticker, MissesNoWorkThatComesAsItEnds) {
  std::atomic<int> work = 0;
  std::atomic<int> seen = 0;
  Ticker ticker(0ms, [&] {
    seen = work.load();
    return false;
  });
  while (++work < 300) {
    ASSERT_TRUE(ticker.wake());
    wait_for(seen, work);
  }
}

TEST(Ticker, StopsWithoutWaitingForTheIntervalAndStartsAgain) {
  std::atomic<int> ticks = 0;
  Ticker ticker(1h, [&] { return ++ticks > 0; });
  for (const int expected : {1, 2}) {
    ASSERT_TRUE(ticker.wake());
    wait_for(ticks, expected);
    const std::scoped_lock stop(ticker);
    EXPECT_EQ(ticks, expected);
  }
}

TEST(Ticker, TakesNoSignalsAndLeavesTheCallersMask) {
  const auto blocks_interrupts = [] {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, SIGINT) == 1;
  };
  std::atomic<int> answer = 0;
  Ticker ticker(1h, [&] { return (answer = blocks_interrupts() ? 1 : 2) == 0; });
  ASSERT_TRUE(ticker.wake());
  wait_for(answer, 1);
  EXPECT_EQ(answer, 1);
  EXPECT_FALSE(blocks_interrupts());
}

}  // namespace
}  // namespace mylib::memory
