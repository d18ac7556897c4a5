// Buffers have their exact size, so that AddressSanitizer sees any byte too many.
#include "mylib/drivers/flip.h"

#include <random>

#include "support.h"

namespace mylib::testing {
namespace {

using drivers::DimSet;
using Sizes = std::vector<int64_t>;

using Flip = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Flip, ::testing::ValuesIn(available_isas()), parameter_name);

struct Array {
  Sizes sizes;
  Sizes strides;
  int64_t item;
  int64_t count = 1;
  std::vector<char> bytes;

  // Leaves `gap` elements after each innermost row.
  Array(Sizes shape, int64_t item_size, int64_t gap)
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

  int64_t offset(int64_t index, DimSet flipped) const {
    int64_t at = 0;
    for (size_t d = sizes.size(); d-- > 0; index /= sizes[d]) {
      const int64_t i = index % sizes[d];
      at += (drivers::contains(flipped, d) ? sizes[d] - 1 - i : i) * strides[d];
    }
    return at * item;
  }

  std::vector<char> holding_flip_of(const Array& from, DimSet flipped) const {
    std::vector<char> result = bytes;
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(&from.bytes[from.offset(i, flipped)], item, &result[offset(i, 0)]);
    }
    return result;
  }
};

void check(const Sizes& sizes, int64_t item, DimSet flipped, int64_t gap) {
  const Array from(sizes, item, gap);
  Array to(sizes, item, gap / 2);
  std::ranges::fill(to.bytes, 0);
  const std::vector<char> expected = to.holding_flip_of(from, flipped);
  drivers::flip({sizes, item, to.bytes.data(), to.strides, from.bytes.data(), from.strides},
                flipped);
  ASSERT_TRUE(to.bytes == expected) << ::testing::PrintToString(sizes) << " item " << item
                                    << " flipped " << flipped << " gap " << gap;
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
