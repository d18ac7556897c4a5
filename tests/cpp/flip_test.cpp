// Buffers have their exact size, so that AddressSanitizer sees any byte too many.
#include "mylib/copy/copy.h"

#include <numeric>
#include <random>

#include "support.h"

namespace mylib::testing {
namespace {

using Sizes = std::vector<int64_t>;

using Flip = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Flip, ::testing::ValuesIn(available_isas()), parameter_name);

struct Bytes {
  Sizes sizes;
  Sizes strides;
  int64_t item;
  int64_t count = 1;
  std::vector<char> bytes;

  // Leaves `gap` elements after each innermost row.
  Bytes(Sizes shape, int64_t item_size, int64_t gap)
      : sizes(std::move(shape)), strides(sizes.size()), item(item_size) {
    int64_t stride = 1;
    for (size_t d = sizes.size(); d-- > 0;) {
      strides[d] = stride;
      stride = (stride * sizes[d]) + (d + 1 == sizes.size() ? gap : 0);
      count *= sizes[d];
    }
    bytes = std::vector<char>((stride - gap) * item);
    std::minstd_rand random(gap + 1);
    for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  }

  Array array() const { return Array::of_width(bytes.data(), item, sizes, strides); }

  int64_t offset(int64_t index, DimSet flipped) const {
    int64_t at = 0;
    for (size_t d = sizes.size(); d-- > 0; index /= sizes[d]) {
      const int64_t i = index % sizes[d];
      at += (contains(flipped, d) ? sizes[d] - 1 - i : i) * strides[d];
    }
    return at * item;
  }

  std::vector<char> holding_flip_of(const Bytes& from, DimSet flipped) const {
    std::vector<char> result = bytes;
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(&from.bytes[from.offset(i, flipped)], item, &result[offset(i, 0)]);
    }
    return result;
  }
};

// A mask or lengths.
template <class T>
class PerSample {
 public:
  explicit PerSample(const T& values) : values_(values), size_{std::ssize(values)} {}
  operator Array() const {
    return {values_.data(), type_of<typename T::value_type>(), size_, kDense};
  }

 private:
  static constexpr std::array<int64_t, 1> kDense{1};
  const T& values_;
  std::array<int64_t, 1> size_;
};

void check(const Sizes& sizes, int64_t item, DimSet flipped, int64_t gap) {
  const Bytes from(sizes, item, gap);
  Bytes to(sizes, item, gap / 2);
  std::ranges::fill(to.bytes, 0);
  const std::vector<char> expected = to.holding_flip_of(from, flipped);
  copy::flip({to.array(), from.array()}, flipped);
  ASSERT_TRUE(to.bytes == expected) << ::testing::PrintToString(sizes) << " item " << item
                                    << " flipped " << flipped << " gap " << gap;

  Bytes same(sizes, item, gap);  // With the bytes of `from`.
  copy::flip_in_place({same.array(), same.array()}, flipped);
  ASSERT_TRUE(same.bytes == from.holding_flip_of(from, flipped))
      << "in place: " << ::testing::PrintToString(sizes) << " flipped " << flipped;
}

TEST_P(Flip, EveryRowLength) {
  for (const int64_t item : {1, 2, 4, 8, 16}) {
    for (int64_t length = 1; length <= (600 / item) + 3; ++length) {
      for (const DimSet flipped : {1, 2}) check({3, length}, item, flipped, length % 3);
    }
  }
}

TEST_P(Flip, EveryPixelSize) {
  for (const int64_t item : {1, 2, 4}) {
    for (int64_t channels = 2; channels <= 18; ++channels) {
      for (int64_t width = 1; width <= 200 / (item * channels); ++width) {
        for (const DimSet flipped : {2, 3, 4, 6}) check({2, width, channels}, item, flipped, 0);
      }
    }
  }
}

TEST_P(Flip, ElementsAFewApart) {
  for (int64_t length = 1; length < 150; ++length) {
    for (const DimSet flipped : {0, 1}) {
      for (const int64_t item : {1, 2}) check({length, 1}, item, flipped, 1);
      const Bytes from({length, 1}, 1, 1 + (length % 4));
      Bytes to({length, 1}, 1, 0);
      const std::vector<char> expected = to.holding_flip_of(from, flipped);
      copy::flip({to.array(), from.array()}, flipped);
      ASSERT_EQ(to.bytes, expected);
    }
  }
}

TEST_P(Flip, EachSampleByItself) {
  const std::array<uint8_t, 3> mask{1, 0, 1};
  for (int64_t steps = 1; steps < 40; ++steps) {
    const Bytes from({3, steps, 3}, 2, 0);
    const Bytes all_flipped = [&] {
      Bytes copy = from;
      copy.bytes = from.holding_flip_of(from, 2);
      return copy;
    }();
    std::vector<char> expected = all_flipped.bytes;
    std::copy_n(&from.bytes[steps * 6], steps * 6, &expected[steps * 6]);
    std::vector<char> to(expected.size());
    const copy::Problem arrays{Array::of_width(to.data(), 2, from.sizes, from.strides),
                               from.array()};
    copy::masked_flip(arrays, 2, PerSample(mask));
    ASSERT_EQ(to, expected);
    std::ranges::fill(to, 0);
    copy::reverse_sequence(arrays, 1, 0, PerSample(std::array{steps, steps % 2, steps}));
    ASSERT_EQ(to, expected);
  }
}

TEST_P(Flip, MoreSequencesThanAWindowOrATaskHolds) {
  constexpr int64_t kBatch = 9001;
  constexpr int64_t kSteps = 7;
  std::vector<uint8_t> lengths(kBatch);
  for (int64_t b = 0; b < kBatch; ++b) lengths[b] = b % 11 % (kSteps + 1);
  std::vector<int32_t> from(kBatch * kSteps);
  std::iota(from.begin(), from.end(), 0);
  const Sizes sizes{kBatch, kSteps};
  for (const Sizes& strides : {Sizes{kSteps, 1}, Sizes{1, kBatch}}) {
    std::vector<int32_t> to(from.size());
    copy::reverse_sequence(
        {{to.data(), Type::kI32, sizes, strides}, {from.data(), Type::kI32, sizes, strides}}, 1, 0,
        PerSample(lengths));
    for (int64_t b = 0; b < kBatch; ++b) {
      for (int64_t t = 0; t < kSteps; ++t) {
        const int64_t source = t < lengths[b] ? lengths[b] - 1 - t : t;
        ASSERT_EQ(to[(b * strides[0]) + (t * strides[1])],
                  (b * strides[0]) + (source * strides[1]));
      }
    }
  }
}

void check_time_first(int64_t steps, int64_t batch, int64_t bytes, int64_t gap) {
  std::vector<int64_t> lengths(batch);
  for (int64_t b = 0; b < batch; ++b) lengths[b] = (steps + (b * 7)) % (steps + 1);
  const Bytes from({steps, batch, bytes}, 1, gap);
  Bytes to(from.sizes, 1, 0);
  copy::reverse_sequence({to.array(), from.array()}, 0, 1, PerSample(lengths));
  for (int64_t t = 0; t < steps; ++t) {
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t source = t < lengths[b] ? lengths[b] - 1 - t : t;
      ASSERT_TRUE(std::ranges::equal(
          std::span(&to.bytes[(t * to.strides[0]) + (b * to.strides[1])], bytes),
          std::span(&from.bytes[(source * from.strides[0]) + (b * from.strides[1])], bytes)))
          << steps << " x " << batch << " x " << bytes;
    }
  }
}

TEST_P(Flip, TimeFirstWithStepsOfEverySize) {
  for (int64_t bytes = 1; bytes < 270; ++bytes) check_time_first(5, 67, bytes, bytes % 2);
}

TEST_P(Flip, TimeFirstWithNarrowStepsInBandsOfEveryWidth) {
  for (int64_t bytes = 1; bytes <= 17; ++bytes) {
    for (const int64_t batch : {2, 5, 16, 33, 70, 300}) {
      for (const int64_t steps : {2, 16, 19, 150}) check_time_first(steps, batch, bytes, 0);
    }
  }
  check_time_first(6000, 127, 1, 0);  // The most that the scratch memory has to hold.
  check_time_first(6001, 70, 1, 0);
}

TEST_P(Flip, RgbRowsLongEnoughForWholeVectors) {
  for (int64_t width = 40; width < 150; ++width) {
    for (const DimSet flipped : {2, 4, 6}) check({36, width, 3}, 1 + (width % 2), flipped, 0);
  }
}

TEST_P(Flip, MirrorNormalizeAcrossTasks) {
  const Bytes from({5, 1, 200, 300}, 1, 0);
  const std::array<uint8_t, 5> mirrored{1, 0, 0, 255, 1};
  std::vector<float> to(from.count);
  copy::mirror_normalize({{to.data(), Type::kF32, from.sizes, from.strides}, from.array()},
                         std::array{0.0}, std::array{1.0}, PerSample(mirrored));
  for (int64_t i = 0; i < from.count; ++i) {
    const DimSet flipped = mirrored[i / from.strides[0]] != 0 ? 8 : 0;
    ASSERT_EQ(to[i], static_cast<uint8_t>(from.bytes[from.offset(i, flipped)]));
  }
}

TEST_P(Flip, MirrorNormalizeOfEveryWidth) {
  const std::array<double, 3> mean{1, 2, 3};
  const std::array<double, 1> deviation{2};
  const std::array<uint8_t, 1> mirrored{1};
  for (int64_t width = 1; width < 70; ++width) {
    const Bytes from({1, 2, width, 3}, 1, 0);
    const Sizes sizes{1, 3, 2, width};
    const Sizes interleaved{6 * width, 1, 3 * width, 3};
    for (const Sizes& strides : {interleaved, Sizes{6 * width, 2 * width, width, 1}}) {
      std::vector<float> to(from.count);
      copy::mirror_normalize(
          {{to.data(), Type::kF32, sizes, strides}, from.array().viewed(sizes, interleaved)}, mean,
          deviation, PerSample(mirrored));
      for (int64_t i = 0; i < from.count; ++i) {
        const int64_t at =
            (i % 3 * strides[1]) + (i / 3 / width * strides[2]) + (i / 3 % width * strides[3]);
        ASSERT_EQ(to[at], (static_cast<uint8_t>(from.bytes[from.offset(i, 4)]) - mean[i % 3]) / 2);
      }
    }
  }
}

TEST_P(Flip, EverySetOfDimensions) {
  for (DimSet flipped = 0; flipped < 32; ++flipped) {
    for (const int64_t gap : {0, 1, 2}) check({3, 2, 9, 2, 3}, 1, flipped, gap);
  }
}

TEST_P(Flip, AcrossTasksAndPrefetching) {
  for (const DimSet flipped : {1, 2, 4, 7}) check({67, 433, 3}, 4, flipped, 0);
  check({3, 9001}, 16, 1, 2);
}

}  // namespace
}  // namespace mylib::testing
