// Copies between layouts, against plain indexing. Both arrays touch a page that may not be read.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>

#include "fenced.h"
#include "mylib/copy/copy.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Sizes = std::vector<int64_t>;

Sizes in_order(size_t rank) {
  Sizes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// `order` has the outermost dimension first. Each is followed by its gap, in elements.
Sizes strides_of(const Sizes& sizes, const Sizes& order, const Sizes& gaps = {}) {
  Sizes strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride = (stride * sizes[order[i]]) + (gaps.empty() ? 0 : gaps[order[i]]);
  }
  return strides;
}

struct Case {
  Sizes sizes;
  Sizes from_strides;
  Sizes to_strides = strides_of(sizes, in_order(sizes.size()));
  DimSet flipped = 0;
  Sizes shifts = Sizes(sizes.size());

  int64_t span(const Sizes& strides) const {
    int64_t elements = 1;
    for (size_t d = 0; d < sizes.size(); ++d) elements += (sizes[d] - 1) * strides[d];
    return elements;
  }

  // Calls f(element of the result, element of the source).
  void for_each(auto f, size_t d = 0, int64_t to = 0, int64_t from = 0) const {
    const int64_t size = sizes[d];
    const int64_t shift = shifts[d];
    const std::array stride{to_strides[d], from_strides[d]};
    const bool is_last = d + 1 == sizes.size();
    for (int64_t i = 0; i < size; ++i) {
      const int64_t source = contains(flipped, d) ? size - 1 - i : (i + size - shift) % size;
      if (is_last) {
        f(to + (i * stride[0]), from + (source * stride[1]));
      } else {
        for_each(f, d + 1, to + (i * stride[0]), from + (source * stride[1]));
      }
    }
  }
};

class Layouts : public OnEachIsa {
 protected:
  static constexpr char kUntouched = 0x5a;

  Layouts() {
    for (const bool at_end : {false, true}) {
      std::generate_n(source_.place(kNoise, at_end), kNoise,
                      [&] { return static_cast<char>(random_() >> 8); });
    }
  }

  // run(problem) must do what move(to, from) does for each element, and no more.
  void check(const Case& given, int64_t to_item, int64_t from_item, auto run, auto move) {
    at_end_ = random_() % 2 == 0;
    const int64_t bytes = given.span(given.to_strides) * to_item;
    ASSERT_LE(given.span(given.from_strides) * from_item, kNoise);
    const char* from = source_.place(given.span(given.from_strides) * from_item, at_end_);
    char* to = result_.place(bytes, at_end_);
    std::fill_n(to, bytes, kUntouched);
    std::vector<char> expected(bytes, kUntouched);
    given.for_each([&, out = expected.data()](int64_t i, int64_t source) {
      move(out + (i * to_item), from + (source * from_item));
    });
    run(copy::Problem{Array::of_width(to, to_item, given.sizes, given.to_strides),
                      Array::of_width(from, from_item, given.sizes, given.from_strides)});
    ASSERT_EQ(std::memcmp(to, expected.data(), bytes), 0)
        << ::testing::PrintToString(std::tuple{given.sizes, given.to_strides, given.from_strides,
                                               given.flipped, given.shifts, to_item, from_item});
  }

  void check_moves(const Case& given, int64_t item, auto run) {
    check(given, item, item, run,
          [item](char* to, const char* from) { std::memcpy(to, from, item); });
  }

  void check_flip(const Case& given, int64_t item) {
    check_moves(given, item,
                [&](const copy::Problem& arrays) { copy::flip(arrays, given.flipped); });
  }

  // A matrix of pixels, transposed with every set of flips: the quarter turns are among them.
  void check_turns(int64_t height, int64_t width, int64_t channels, int64_t item) {
    const Sizes sizes{height, width, channels};
    for (DimSet flipped = 0; flipped < 4; ++flipped)
      check_flip({.sizes = sizes, .from_strides = strides_of(sizes, {1, 0, 2}), .flipped = flipped},
                 item);
  }

  template <class To, class From>
  void check_conversion(const Case& given) {
    const auto run = [](copy::Problem arrays) {
      arrays.to.type = type_of<To>();
      arrays.from.type = type_of<From>();
      copy::copy_as(arrays);
    };
    check(given, sizeof(To), sizeof(From), run, [](char* to, const char* from) {
      From value;
      std::memcpy(&value, from, sizeof value);
      const auto converted = static_cast<To>(value);
      std::memcpy(to, &converted, sizeof converted);
    });
  }

  int64_t pick(std::span<const int64_t> values) { return values[random_() % values.size()]; }

  // Sizes around the edges of pieces, vectors and blocks, with at most so many elements.
  Sizes draw_sizes(size_t rank, int64_t most) {
    static constexpr auto kEdges = std::to_array<int64_t>(
        {1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 67, 130, 258, 531});
    Sizes sizes(rank, 1);
    for (int64_t& size : sizes) {
      do size = pick(kEdges);
      while (size > most || (size > 4 && rank > 6));
      most /= size;
    }
    std::ranges::shuffle(sizes, random_);
    return sizes;
  }

  // Any order on both sides. Some have gaps, steps or a broadcast.
  Case draw_case(size_t rank, int64_t most) {
    const Sizes sizes = draw_sizes(rank, most);
    const auto layout = [&](bool may_repeat) {
      Sizes order = in_order(rank);
      if (random_() % 4 != 0) std::ranges::shuffle(order, random_);
      Sizes gaps(rank);
      gaps[random_() % rank] = pick(std::array<int64_t, 4>{0, 0, 1, 2});
      Sizes strides = strides_of(sizes, order, gaps);
      const int64_t step = random_() % 8 == 0 ? 2 : 1;
      for (int64_t& stride : strides) stride *= step;
      if (may_repeat && random_() % 4 == 0) strides[random_() % rank] = 0;
      return strides;
    };
    return {sizes, layout(true), layout(false)};
  }

  std::minstd_rand random_;

 private:
  static constexpr int64_t kNoise = 3 << 19;

  Fenced source_;
  Fenced result_;
  bool at_end_ = false;
};
INSTANTIATE_TEST_SUITE_P(, Layouts, ::testing::ValuesIn(available_isas()), parameter_name);

constexpr std::array<int64_t, 5> kItems{1, 2, 4, 8, 16};

TEST_P(Layouts, EveryPermutationWithEverySetOfFlips) {
  for (size_t rank = 1; rank <= 4; ++rank) {
    Sizes order = in_order(rank);
    do {
      for (DimSet flipped = 0; flipped < only(rank); ++flipped) {
        for (const int64_t item : kItems) {
          const Sizes sizes = draw_sizes(rank, 24'000 / item);
          check_flip({.sizes = sizes, .from_strides = strides_of(sizes, order), .flipped = flipped},
                     item);
        }
        if (HasFailure()) return;
      }
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_P(Layouts, TurnsOfEveryPixelAcrossTheEdgesOfSquares) {
  for (const int64_t pixel : {1, 2, 3, 4, 5, 6, 8, 12, 16, 40}) {
    const int64_t item = std::gcd(pixel, 16);
    const int64_t longest = (136 / pixel) + 3;
    for (int64_t height = 1; height <= (34 / pixel) + 3; ++height) {
      for (int64_t width = 1; width <= longest;
           width += width < 34 / pixel + 3 ? 1 : 1 + (height % 7))
        check_turns(height, width, pixel / item, item);
      check_turns(longest + height, height, pixel / item, item);
      if (HasFailure()) return;
    }
  }
}

TEST_P(Layouts, TurnsAcrossTheEdgesOfBlocks) {
  for (const int64_t pixel : {1, 2, 3, 4, 6, 8, 12, 16}) {
    const int64_t item = std::gcd(pixel, 16);
    const auto side = static_cast<int64_t>(std::bit_ceil<uint64_t>(256 / pixel));
    for (const int64_t more : {1, 5, 17})
      check_turns(side + more, side + 18 - more, pixel / item, item);
    for (const int64_t few : {2, 3, 4, 7}) {
      const int64_t many = (40'000 / pixel / few) + few;
      check_turns(few, many, pixel / item, item);
      check_turns(many, few, pixel / item, item);
    }
  }
}

// Their rows or columns share a few sets of the cache, and so go through a buffer.
TEST_P(Layouts, TurnsWithPitchesThatArePowersOfTwo) {
  for (const int64_t pixel : {1, 2, 3, 4, 6, 8, 12, 16}) {
    const int64_t item = std::gcd(pixel, 16);
    for (const int64_t other : {35, 70, 133}) {
      const int64_t rest = (other / item) + 9;
      for (DimSet flipped = 0; flipped < 4; ++flipped) {
        const Sizes sizes{rest + 2, rest, pixel / item};
        const Sizes far{4096 / item, pixel / item, 1};
        const Sizes turned{pixel / item, 4096 / item, 1};
        check_flip({.sizes = sizes, .from_strides = turned, .flipped = flipped}, item);
        check_flip({sizes, strides_of(sizes, {1, 0, 2}), far, flipped}, item);
      }
    }
    const Sizes sizes{8, 16, 8, 8, 8 / std::min<int64_t>(item, 4)};
    if (item == pixel) check_flip({sizes, strides_of(sizes, {4, 3, 2, 1, 0})}, item);
  }
}

// As after torch's unfold. The last block of a window may be as high as the step from one to the
// next.
TEST_P(Layouts, WindowsThatOverlap) {
  for (const int64_t item : kItems) {
    for (int64_t step = 1; step <= 5; ++step) {
      for (const int64_t window : {3, 16, 128, 192, 512})
        check_flip({.sizes = {window + step, 150}, .from_strides = {1, step}}, item);
    }
  }
}

TEST_P(Layouts, PixelsWithAGapAfterEach) {
  for (int64_t stride = 4; stride <= 9; ++stride) {
    for (int64_t pixel = 3; pixel < stride; ++pixel) {
      for (int64_t width = 1; width < 40; ++width)
        check_flip({.sizes = {2, width, pixel}, .from_strides = {(width * stride) + 1, stride, 1}},
                   1);
      check_flip({.sizes = {33, 47, pixel}, .from_strides = {stride, 33 * stride, 1}, .flipped = 1},
                 1);
    }
  }
}

// As in a pixel_shuffle of channels-last images, and its inverse.
TEST_P(Layouts, ChannelsThatSpanTwoDimensions) {
  for (const int64_t item : kItems) {
    for (const int64_t factor : {2, 3}) {
      for (const int64_t channels : {3, 16, 37, 300}) {
        const Sizes sizes{factor, 5, factor, channels};
        const Sizes packed = strides_of(sizes, {1, 3, 0, 2});
        for (const DimSet flipped : {0, 5, 8}) {
          check_flip({.sizes = sizes, .from_strides = packed, .flipped = flipped}, item);
          check_flip({sizes, strides_of(sizes, in_order(4)), packed, flipped}, item);
        }
      }
    }
  }
}

TEST_P(Layouts, AnyRankWithGapsStepsAndBroadcasts) {
  for (int i = 0; i < 1200 && !HasFailure(); ++i) {
    const int64_t item = pick(kItems);
    Case drawn = draw_case(1 + (i % 12), (i % 10 == 0 ? 160'000 : 24'000) / item);
    drawn.flipped = i % 3 == 0 ? random_() % only(drawn.sizes.size()) : 0;
    check_flip(drawn, item);
  }
}

TEST_P(Layouts, ConversionOnTheWay) {
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    const auto draw = [&] { return draw_case(1 + (i % 7), i % 10 == 0 ? 70'000 : 6000); };
    check_conversion<float, uint8_t>(draw());
    check_conversion<double, int16_t>(draw());
    check_conversion<int16_t, int32_t>(draw());
  }
}

TEST_P(Layouts, RollsOfAnyDimensions) {
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    const int64_t item = pick(kItems);
    Case drawn = draw_case(1 + (i % 6), (i % 20 == 0 ? 300'000 : 12'000) / item);
    for (size_t d = 0; d < drawn.sizes.size(); ++d)
      drawn.shifts[d] = random_() % 3 == 0 ? 0 : static_cast<int64_t>(random_()) % drawn.sizes[d];
    check_moves(drawn, item,
                [&](const copy::Problem& arrays) { copy::roll(arrays, drawn.shifts); });
  }
}

}  // namespace
}  // namespace mylib::testing
