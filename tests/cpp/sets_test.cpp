// Groups, membership and searches against the standard library. Inputs touch a guard page, and
// results have their exact size.
#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <set>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "mylib/order/order.h"
#include "mylib/order/repeats.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Sets = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Sets, ::testing::ValuesIn(available_isas()), parameter_name);

using Numbers = std::vector<int64_t>;

// So many multiples of `apart`, on both sides of 0.
Numbers draw(int64_t count, int64_t distinct, int64_t apart = 1) {
  std::minstd_rand random(count + distinct);
  Numbers numbers(count);
  for (int64_t& number : numbers)
    number = (static_cast<int64_t>(random() % distinct) - (distinct / 2)) * apart;
  return numbers;
}

// Numbers as a dense matrix of some type.
class Dense {
 public:
  Dense(const Numbers& numbers, Type type, int64_t columns = 1)
      : sizes_{std::ssize(numbers) / columns, columns}, strides_{columns, 1} {
    char* data = memory_.place(std::ssize(numbers) * size_of(type), /*at_end=*/true);
    copy::convert(data, type, reinterpret_cast<const char*>(numbers.data()), Type::kI64,
                  std::ssize(numbers));
    matrix = {data, type, sizes_, strides_};
    vector = matrix.viewed(matrix.sizes.first(1), matrix.strides.first(1));
  }

  Array matrix;
  Array vector;  // Of the first column.

 private:
  Fenced memory_;
  std::array<int64_t, 2> sizes_;
  std::array<int64_t, 2> strides_;
};

struct Grouped {
  Numbers values;
  Numbers counts;
  Numbers inverse;
};

Grouped group_plainly(const Numbers& numbers, int64_t columns, bool consecutive) {
  std::map<std::pair<int64_t, Numbers>, Numbers> groups;  // By run and row.
  const int64_t rows = std::ssize(numbers) / columns;
  for (int64_t i = 0, run = 0; i < rows; ++i) {
    const auto row = numbers.begin() + (i * columns);
    if (consecutive && i > 0 && !std::equal(row, row + columns, row - columns)) ++run;
    groups[{run, Numbers(row, row + columns)}].push_back(i);
  }
  Grouped all{{}, {}, Numbers(rows)};
  for (const auto& [key, members] : groups) {
    for (const int64_t i : members) all.inverse[i] = std::ssize(all.counts);
    all.values.insert(all.values.end(), key.second.begin(), key.second.end());
    all.counts.push_back(std::ssize(members));
  }
  return all;
}

void expect_groups(const Numbers& numbers, Type type, int64_t columns, bool consecutive) {
  const Grouped want = group_plainly(numbers, columns, consecutive);
  const Dense input(numbers, type, columns);
  for (const bool inverts : {false, true}) {
    std::vector<char> values;
    Numbers counts;
    Numbers inverse(inverts ? want.inverse.size() : 0);
    const auto allocate = [&](int64_t groups) {
      values.resize(groups * columns * size_of(type));
      counts.resize(groups);
      return order::Groups{values.data(), counts.data()};
    };
    const order::Grouping grouping{consecutive, inverts ? inverse.data() : nullptr, allocate};
    ASSERT_TRUE(columns == 1 ? order::unique(input.vector, grouping)
                             : order::unique_rows(input.matrix, grouping));
    ASSERT_EQ(counts, want.counts) << numbers.size();
    ASSERT_EQ(inverse, inverts ? want.inverse : Numbers());
    const Dense same(want.values, type);
    ASSERT_TRUE(std::equal(values.begin(), values.end(), same.vector.data));
  }
}

TEST_P(Sets, GroupsAtTheEdgesOfWordsAndPieces) {
  for (const Type type : {Type::kF32, Type::kF64, Type::kI16, Type::kI64}) {
    for (const int64_t count : {1, 2, 63, 64, 65, 1023, 1024, 1025, 2049}) {
      for (const bool consecutive : {false, true}) {
        expect_groups(draw(count, 1), type, 1, consecutive);
        expect_groups(draw(count, 3), type, 1, consecutive);
        expect_groups(draw(count, 600, 7), type, 1, consecutive);
      }
    }
  }
}

TEST_P(Sets, GroupsWithThreads) {
  constexpr int64_t kCount = 70'001;
  expect_groups(draw(kCount, 2), Type::kF32, 1, false);
  expect_groups(draw(kCount, 9000), Type::kF32, 1, false);
  expect_groups(draw(kCount, 9000), Type::kI32, 1, false);
  expect_groups(draw(kCount, 9000, int64_t{1} << 50), Type::kI64, 1, false);
  expect_groups(draw(kCount, 2), Type::kI8, 1, true);
}

// The sample that sizes the hash tables sees only zeros, or the keys all want the first slots.
TEST_P(Sets, HashTablesThatAreFooledOnlyCostTime) {
  constexpr int64_t kCount = 40'000;
  const auto gives_up = [](const Numbers& numbers) {
    Numbers notes(kCount);
    expect_groups(numbers, Type::kI64, 1, false);
    return order::Repeats(reinterpret_cast<const char*>(numbers.data()), kCount, {Type::kI64, true},
                          notes.data())
        .firsts()
        .empty();
  };
  EXPECT_FALSE(gives_up(draw(kCount, 300, 1'000'003)));
  Numbers hidden = draw(kCount, 30'000, 1'000'003);
  for (int64_t i = 0; i < kCount; i += 51) hidden[i] = 0;
  EXPECT_TRUE(gives_up(hidden));
  Numbers colliding;
  for (int64_t key = 0; colliding.size() < 300; key += 1000) {
    if (order::hash_of(key) >> 56 == 0) colliding.push_back(key);
  }
  for (const int64_t pick : draw(kCount - 300, 300)) colliding.push_back(colliding[pick + 150]);
  EXPECT_TRUE(gives_up(colliding));
}

TEST_P(Sets, GroupsOfRowsThatFitAKeyOrNot) {
  for (const int64_t columns : {2, 5, 70}) {
    Numbers numbers = draw(400 * columns, 3, int64_t{1} << 40);
    numbers.insert(numbers.end(), columns, 1);  // No column then ends in zeros.
    for (int64_t i = 0; i < 700 * columns; ++i) numbers.push_back(numbers[i]);
    for (const Type type : {Type::kF32, Type::kI64}) {
      expect_groups(numbers, type, columns, false);
      expect_groups(numbers, type, columns, true);
    }
    expect_groups(draw(1100 * columns, 2), Type::kI8, columns, false);
  }
}

TEST_P(Sets, MembersOfNarrowAndWideRanges) {
  for (const auto& [type, apart] : {std::pair<Type, int64_t>{Type::kI16, 1},
                                    {Type::kF32, 1},
                                    {Type::kI32, 100'003},
                                    {Type::kI64, int64_t{1} << 50}}) {
    for (const auto& [count, members] : {std::pair{1, 1}, {1025, 64}, {70'001, 3000}}) {
      const Numbers asked = draw(count, 9000, apart);
      const Numbers listed = draw(members, 4000, apart);
      const std::set<int64_t> set(listed.begin(), listed.end());
      const bool invert = members == 64;
      std::vector<uint8_t> got(count);
      order::are_among(Dense(asked, type).vector, Dense(listed, type).vector, invert,
                       reinterpret_cast<bool*>(got.data()));
      for (int i = 0; i < count; ++i) ASSERT_EQ(got[i] != 0, set.contains(asked[i]) != invert);
    }
  }
}

void expect_places(Type type, int64_t rows, int64_t length, int64_t per_row, bool right) {
  Numbers boundaries = draw(rows * length, 100);
  Numbers sorter(boundaries.size());
  const Numbers values = draw(rows * per_row, 110);
  Numbers want;
  for (int64_t row = 0; row < rows; ++row) {
    const std::span own(boundaries.data() + (row * length), length);
    std::ranges::sort(own);
    for (const int64_t value : std::span(values).subspan(row * per_row, per_row)) {
      want.push_back(
          (right ? std::ranges::upper_bound(own, value) : std::ranges::lower_bound(own, value)) -
          own.begin());
    }
    if (length % 2 == 0) std::ranges::reverse(own);
    for (int64_t i = 0; i < length; ++i) sorter[(row * length) + i] = length - 1 - i;
  }
  Numbers got(want.size());
  order::search_sorted(
      Dense(boundaries, type, length).matrix, length % 2 == 0 ? sorter.data() : nullptr,
      Dense(values, type, per_row).matrix, right, {got.data(), Type::kI64, {}, {}});
  ASSERT_EQ(got, want) << rows << " x " << length << ", " << per_row;
}

TEST_P(Sets, SearchesAmongEveryNumberOfBoundaries) {
  for (const Type type : {Type::kF32, Type::kF64, Type::kBF16, Type::kI8, Type::kI64}) {
    for (int64_t length = 1; length <= 130; length += length < 34 ? 1 : 31) {
      expect_places(type, 2, length, 255 + (length % 3), length % 4 < 2);
      expect_places(type, 90, length, 3, length % 4 >= 2);
    }
    expect_places(type, 3, 1001, 9001, false);
    expect_places(type, 3001, 9, 7, true);
  }
}

}  // namespace
}  // namespace mylib::testing
