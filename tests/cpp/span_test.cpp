#include "mylib/memory/span.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace mylib::memory {
namespace {

TEST(SpanSet, HoldsTheBytesThatABitSetDoes) {
  constexpr int kSize = 64;
  char space[kSize];
  std::bitset<kSize> expected;
  SpanSet set;
  std::mt19937 rng(0);
  for (int step = 0; step < 5000; ++step) {
    const int begin = static_cast<int>(rng() % kSize);
    const int end = std::min(kSize, begin + 1 + static_cast<int>(rng() % 12));
    const bool adds = rng() % 2 == 0;
    set.remove({space + begin, space + end});
    if (adds) set.add({space + begin, space + end});
    for (int i = begin; i < end; ++i) expected[i] = adds;

    std::bitset<kSize> held;
    for (const Span& span : set) {
      for (const char* byte = span.begin; byte < span.end; ++byte) held[byte - space] = true;
    }
    ASSERT_EQ(held, expected);
    ASSERT_EQ(set.bytes(), expected.count());
    ASSERT_EQ(std::distance(set.begin(), set.end()), (expected & ~(expected << 1)).count());

    const Span asked{space + (rng() % kSize), space + kSize};
    int64_t longest = 0;
    Span fit;
    Span overlap;
    for (const Span& span : set) {
      longest = std::max(longest, span.size());
      if (span.size() >= end - begin && (fit.empty() || span.size() < fit.size())) fit = span;
      if (overlap.empty() && span.end > asked.begin) overlap = span;
    }
    ASSERT_EQ(set.longest().size(), longest);
    ASSERT_EQ(set.shortest_of_at_least(end - begin), fit);
    ASSERT_EQ(set.first_that_overlaps(asked), overlap);
    ASSERT_EQ(set.covers({space + begin, space + end}), adds);
  }
}

}  // namespace
}  // namespace mylib::memory
