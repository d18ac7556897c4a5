#include <gtest/gtest.h>

#include <random>
#include <set>

#include "mylib/loop/overlap.h"
#include "mylib/loop/tiles.h"

namespace mylib::loop {
namespace {

Dims<2> simplified(Dims<2> dims) {
  simplify(dims);
  return dims;
}

TEST(Plan, OrdersAndMergesAPermutedDenseArray) {
  EXPECT_EQ(simplified({{5, {24, 48}}, {1, {7, 7}}, {2, {4, 8}}, {3, {8, 16}}}),
            (Dims<2>{{30, {4, 8}}}));
}

TEST(Plan, MergesOnlyDimensionsThatRunTheSameWay) {
  EXPECT_EQ(simplified({{3, {1, -1}}, {4, {3, -3}}, {2, {12, 12}}}),
            (Dims<2>{{12, {1, -1}}, {2, {12, 12}}}));
}

TEST(Plan, ZeroStridesLeaveTheOrderToOtherOperands) {
  EXPECT_EQ(simplified({{3, {0, 20}}, {5, {0, 4}}}), (Dims<2>{{15, {0, 4}}}));
  EXPECT_EQ(simplified({{3, {0, 4}}, {5, {4, 0}}}), (Dims<2>{{3, {0, 4}}, {5, {4, 0}}}));
}

TEST(Plan, PinnedDimensionsStayApart) {
  const Dims<2> dims{{3, {1, 1}}, {1, {3, 3}, true}, {4, {3, 3}, true}};
  EXPECT_EQ(simplified(dims), dims);
}

TEST(Tiles, CoverEverySubrangeInOrder) {
  const Dims<1> dims{{3, {-1}}, {2, {10}}, {2, {0}}, {3, {1000}}};
  std::vector<int64_t> all;
  all.reserve(36);
  for (int64_t i = 0; i < 36; ++i) all.push_back(-(i % 3) + (i / 3 % 2 * 10) + (i / 12 * 1000));
  for (int64_t begin = 0; begin <= 36; ++begin) {
    for (int64_t end = begin; end <= 36; ++end) {
      std::vector<int64_t> seen;
      for_each_tile(dims, begin, end, [&](Offsets<1> at, int64_t size0, int64_t size1) {
        for (int64_t i = 0; i < size0 * size1; ++i)
          seen.push_back(at[0] - (i % size0) + (i / size0 * 10));
      });
      ASSERT_EQ(seen, std::vector(all.begin() + begin, all.begin() + end)) << begin << " " << end;
    }
  }
}

TEST(Tiles, SizesAndOffsetsHave64Bits) {
  const int64_t big = int64_t{1} << 33;
  std::vector<std::array<int64_t, 3>> tiles;
  for_each_tile(
      Dims<1>{{big, {-1}}, {5, {4 * big}}}, big + 1, 4 * big,
      [&](Offsets<1> at, int64_t size0, int64_t size1) { tiles.push_back({at[0], size0, size1}); });
  EXPECT_EQ(tiles, (decltype(tiles){{(4 * big) - 1, big - 1, 1}, {8 * big, big, 2}}));
}

struct RandomArray {
  std::array<int64_t, 3> sizes{};
  std::array<int64_t, 3> strides{};
  int64_t address;
  std::set<int64_t> bytes;

  explicit RandomArray(std::mt19937& random) : address(static_cast<int64_t>(random() % 60)) {
    for (int64_t& size : sizes) size = static_cast<int64_t>(random() % 4);
    for (int64_t& stride : strides) stride = static_cast<int64_t>(random() % 14);
    for (int64_t i = 0; i < count(); ++i) {
      const int64_t at = (i % sizes[0] * strides[0]) + (i / sizes[0] % sizes[1] * strides[1]) +
                         (i / sizes[0] / sizes[1] * strides[2]);
      bytes.insert({address + (2 * at), address + (2 * at) + 1});
    }
  }
  int64_t count() const { return sizes[0] * sizes[1] * sizes[2]; }
  Array footprint() const {
    static constexpr std::array<char, 1024> kMemory{};
    return {&kMemory.at(address), Type::kI16, sizes, strides};
  }
};

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 5000; ++trial) {
    const RandomArray a(random);
    const RandomArray b(random);
    ASSERT_EQ(overlaps_itself(a.footprint()), std::ssize(a.bytes) < 2 * a.count());
    ASSERT_EQ(overlap(a.footprint(), b.footprint()),
              std::ranges::any_of(a.bytes, [&](int64_t byte) { return b.bytes.contains(byte); }));
  }
}

}  // namespace
}  // namespace mylib::loop
