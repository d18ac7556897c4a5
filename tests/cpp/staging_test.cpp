// Arrays have their exact size, so that AddressSanitizer sees any byte too many.
#include <algorithm>
#include <cstring>
#include <vector>

#include "mylib/copy/copy.h"
#include "support.h"

namespace mylib::testing {
namespace {

using copy::Extent;
using Strides = std::array<int64_t, 3>;  // In elements.

using Staging = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Staging, ::testing::ValuesIn(available_isas()), parameter_name);

// Stages an array of T into a buffer of Staged and back, and compares with plain indexing.
template <class T, class Staged>
void check(const Extent& extent, const Strides& strides, int64_t padding) {
  SCOPED_TRACE(::testing::PrintToString(std::tuple{extent, strides, sizeof(T), sizeof(Staged)}));
  const auto place = [&](int64_t i) {
    return (i % extent[0] * strides[0]) + (i / extent[0] % extent[1] * strides[1]) +
           (i / extent[0] / extent[1] * strides[2]);
  };
  const auto view = [&](std::vector<T>& array) {
    constexpr int64_t kSize = sizeof(T);
    return copy::View{reinterpret_cast<char*>(array.data()),
                      type_of<T>(),
                      {strides[0] * kSize, strides[1] * kSize, strides[2] * kSize}};
  };
  const int64_t count = extent[0] * extent[1] * extent[2];
  std::vector<T> array(place(count - 1) + 1);
  for (size_t i = 0; i < array.size(); ++i) array[i] = static_cast<T>(1 + (i % 251));
  const int64_t pitch = extent[0] + padding;
  std::vector<Staged> staged(pitch * extent[1] * extent[2]);
  const copy::Buffer buffer{reinterpret_cast<char*>(staged.data()), type_of<Staged>(), pitch};

  copy::to_buffer(buffer, view(array), extent);
  std::vector<T> only_those(array.size());
  for (int64_t i = 0; i < count; ++i) {
    ASSERT_EQ(staged[(i / extent[0] * pitch) + (i % extent[0])], array[place(i)]) << i;
    only_those[place(i)] = array[place(i)];
  }
  std::vector<T> back(array.size());
  copy::from_buffer(view(back), buffer, extent);
  ASSERT_EQ(back, only_those);
}

template <class T>
void check_every_layout() {
  for (const int64_t width : {1, 2, 3, 4, 5, 15, 16, 17, 33, 70}) {
    for (const int64_t height : {1, 2, 3, 4, 5, 16, 19, 130}) {
      for (const Strides& strides : {Strides{1, width},  // Dense, cropped and stepped.
                                     {1, width + 1},
                                     {2, 2 * width},
                                     {3, 3 * width},
                                     {height, 1},  // Transposed.
                                     {height + 1, 1},
                                     {0, 1},  // Broadcast.
                                     {0, 2},
                                     {1, 0}}) {
        const int64_t plane = (width * strides[0]) + (height * strides[1]);
        const int64_t planes = 1 + ((width + height) % 2);
        check<T, T>({width, height, planes}, {strides[0], strides[1], plane}, 0);
        check<T, T>({width, height, 1}, strides, 3);
        check<T, int64_t>({width, height, planes}, {strides[0], strides[1], plane}, height % 2);
      }
    }
  }
}

TEST_P(Staging, EveryLayoutGoesToABufferAndBack) {
  check_every_layout<uint8_t>();
  check_every_layout<int16_t>();
  check_every_layout<float>();
  check_every_layout<int64_t>();
}

}  // namespace
}  // namespace mylib::testing
