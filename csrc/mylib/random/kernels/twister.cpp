#include "mylib/random/twister.h"

#include "mylib/simd/widen.h"

namespace mylib::random {
namespace {

constexpr int kWords = Twister::kWords;
constexpr int kStep = kLanesOf<Words>;
static_assert(kWords % kStep == 0);

// A new word needs the one that it replaces, the next, and the one 397 further round the circle.
// That one is new itself from word 227 on, which is far enough behind for any vector. A copy of the
// first new vector closes the circle.
MYLIB_INLINE void twist(uint32_t* state) {
  constexpr int kAhead = 397;
  const auto renew = [&](int i, int far) MYLIB_LAMBDA {
    const auto next = load<Words>(state + i + 1);
    const Words joined = (load<Words>(state + i) & 0x80000000) | (next & 0x7fffffff);
    const Words even = load<Words>(state + far) ^ (joined >> 1);
    const Words word = (next & 1) != 0 ? even ^ 0x9908b0df : even;
    store(state + i, word);
    return word;
  };
  store(state + kWords, renew(0, kAhead));
  int i = kStep;
  for (; i + kAhead < kWords; i += kStep) renew(i, i + kAhead);
  for (; i < kWords; i += kStep) renew(i, i + kAhead - kWords);
}

MYLIB_INLINE Words tempered(Words word) {
  word ^= word >> 11;
  word ^= (word << 7) & 0x9d2c5680;
  word ^= (word << 15) & 0xefc60000;
  return word ^ (word >> 18);
}

// Calls use(words, count) with each run of the state that the next words come from.
MYLIB_INLINE void advance(Twister& twister, int64_t count, auto use) {
  while (count > 0) {
    if (twister.used == kWords) {
      twist(twister.state);
      twister.used = 0;
    }
    const int left = kWords - twister.used;
    const int some = count < left ? static_cast<int>(count) : left;
    use(twister.state + twister.used, some);
    twister.used += some;
    count -= some;
  }
}

void draw_words(Twister& twister, uint32_t* words, int64_t count) {
  advance(twister, count, [&](const uint32_t* raw, int some) MYLIB_LAMBDA {
    uint32_t* const to = std::exchange(words, words + some);
    for (int i = 0; i < some; i += kStep) store(to + i, tempered(load<Words>(raw + i)));
  });
}

void skip_words(Twister& twister, int64_t count) {
  advance(twister, count, [](const uint32_t* /*raw*/, int /*some*/) {});
}

}  // namespace

MYLIB_DEFINE_PER_ISA(draw) = draw_words;
MYLIB_DEFINE_PER_ISA(skip) = skip_words;

}  // namespace mylib::random
