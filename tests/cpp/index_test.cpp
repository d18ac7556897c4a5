// Indexing against plain loops. Buffers have their exact size, so that AddressSanitizer sees any
// byte too many.
#include "mylib/index/index.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "mylib/copy/copy.h"
#include "support.h"

namespace mylib::testing {
namespace {

using index::Rule;
using List = std::vector<int64_t>;
using Bytes = std::vector<char>;

enum class Lies : uint8_t { kDensely, kTurned, kWithGaps };
constexpr std::array kWaysToLie{Lies::kDensely, Lies::kTurned, Lies::kWithGaps};

// On the edges of a vector, a word of marks, a list, a buffer and a batch.
constexpr std::array kEdges{1, 7, 8, 9, 63, 64, 65, 127, 128, 511, 512, 513, 4097, 8192, 8193};

// Random bytes, in some shape.
struct Stored {
  Stored(List shape, int64_t bytes_each, Lies lies = Lies::kDensely)
      : sizes(std::move(shape)), strides(sizes.size()), item_size(bytes_each) {
    int64_t stride = lies == Lies::kWithGaps ? 2 : 1;
    int64_t last = 0;
    for (size_t k = 0; k < sizes.size(); ++k) {
      const size_t d = lies == Lies::kTurned ? k : sizes.size() - 1 - k;
      strides[d] = std::exchange(stride, stride * (sizes[d] + (lies == Lies::kWithGaps ? 1 : 0)));
      last += (sizes[d] - 1) * strides[d];
    }
    bytes.resize((last + 1) * item_size);
    std::ranges::generate(bytes, std::minstd_rand(bytes.size()));
  }

  Array array() const { return Array::of_width(bytes.data(), item_size, sizes, strides); }
  Array array(Type type) const { return {bytes.data(), type, sizes, strides}; }
  int64_t count() const { return std::ssize(bytes) / item_size; }

  int64_t offset(const List& point) const {
    int64_t sum = 0;
    for (size_t d = 0; d < sizes.size(); ++d) sum += sizes[d] == 1 ? 0 : point[d] * strides[d];
    return sum;
  }
  char* at(const List& point) { return &bytes[offset(point) * item_size]; }

  // Of all the memory, with its gaps.
  template <class T>
  void assign(const std::vector<T>& numbers, Type type) {
    const List all{count()};
    const List unit{1};
    copy::copy_values({{bytes.data(), type, all, unit}, {numbers.data(), type_of<T>(), all, unit}});
  }

  List sizes;
  List strides;
  int64_t item_size;
  Bytes bytes;
};

void for_each_point(const List& sizes, detail::FunctionRef<void(const List&)> body) {
  List point(sizes.size());
  for (int64_t left = count_in(sizes, ~DimSet{0}); left > 0; --left) {
    body(point);
    for (size_t d = sizes.size(); d-- > 0;) {
      point[d] = (point[d] + 1) % sizes[d];
      if (point[d] > 0) break;
    }
  }
}

List random_numbers(int64_t count, int64_t low, int64_t high) {
  std::minstd_rand random(count);
  List numbers(count);
  for (int64_t& number : numbers) number = low + static_cast<int64_t>(random() % (high - low));
  return numbers;
}

// As torch's gather and scatter have it.
struct Shape {
  List items;
  List index;
  size_t dim;
  int64_t places;
  int64_t named = places;  // The first so many places.
  int64_t run = 1;         // Of equal indices.

  List table() const {
    List sizes = items;
    sizes[dim] = places;
    return sizes;
  }
};

struct Indexed {
  // Negative indices, and narrow ones, come with the other layouts.
  Indexed(const Shape& of, int64_t item_size, Lies table_lies, Lies others_lie)
      : shape(of),
        table(of.table(), item_size, table_lies),
        items(of.items, item_size, others_lie),
        index_type(others_lie == Lies::kWithGaps ? Type::kI32 : Type::kI64),
        index(of.index, size_of(index_type), others_lie),
        from_end(table_lies != Lies::kDensely),
        names(random_numbers(index.count(), from_end ? -of.named : 0, of.named)),
        strides(table.strides) {
    for (int64_t i = 0; i < index.count(); ++i) names[i] = names[i - (i % of.run)];
    index.assign(names, index_type);
    strides[of.dim] = 0;
    indices[0] = {index.array(index_type), of.places, table.strides[of.dim]};
  }

  index::Problem problem(Type type = Type::kU8) const {
    index::Problem all{shape.items, table.array().viewed(shape.items, strides), items.array(),
                       indices, from_end};
    all.table.type = all.items.type = type;
    return all;
  }

  // Gives the offsets in the table and of the item.
  void for_each_pair(detail::FunctionRef<void(int64_t, int64_t)> body) const {
    List place;
    for_each_point(shape.items, [&](const List& point) {
      place = point;
      place[shape.dim] = (names[index.offset(point)] + shape.places) % shape.places;
      body(table.offset(place), items.offset(point));
    });
  }

  Shape shape;
  Stored table;
  Stored items;
  Type index_type;
  Stored index;
  bool from_end;
  List names;
  List strides;
  std::array<index::Index, 1> indices;
};

void check_moves(Indexed x) {
  const int64_t size = x.table.item_size;
  Bytes expected = x.table.bytes;
  x.for_each_pair([&](int64_t place, int64_t item) {
    std::memcpy(&expected[place * size], &x.items.bytes[item * size], size);
  });
  ASSERT_TRUE(index::scatter(x.problem(), {}));
  ASSERT_TRUE(x.table.bytes == expected);

  expected = x.items.bytes;
  x.for_each_pair([&](int64_t place, int64_t item) {
    std::memcpy(&expected[item * size], &x.table.bytes[place * size], size);
  });
  ASSERT_TRUE(index::gather(x.problem()));
  ASSERT_TRUE(x.items.bytes == expected);
}

// The items are whole numbers, so the plain loop is exact until it rounds once.
void check_update(Indexed x, Type type, const index::Update& update) {
  const int64_t low = type == Type::kU8 ? 0 : -30;
  List table = random_numbers(x.table.count(), low, 60);
  const List items = random_numbers(x.items.count(), low + 1, 70);
  x.table.assign(table, type);
  x.items.assign(items, type);
  List terms(table.size(), update.with_table ? 1 : 0);
  x.for_each_pair([&](int64_t place, int64_t at) {
    int64_t& total = table[place];
    const int64_t item = items[at] * static_cast<int64_t>(update.factor);
    if (terms[place]++ == 0) {
      total = item;
    } else if (update.rule == Rule::kMinimum || update.rule == Rule::kMaximum) {
      total = update.rule == Rule::kMinimum ? std::min(total, item) : std::max(total, item);
    } else {
      total += item;
    }
  });
  Stored expected = x.table;
  expected.assign(table, type);
  if (update.rule == Rule::kMean) {
    std::vector<double> means(table.size());
    std::ranges::transform(table, terms, means.begin(), [](double sum, int64_t count) {
      return sum / static_cast<double>(std::max<int64_t>(count, 1));
    });
    expected.assign(means, type);
  }
  ASSERT_TRUE(index::scatter(x.problem(type), update));
  ASSERT_TRUE(x.table.bytes == expected.bytes)
      << ::testing::PrintToString(x.shape.items) << " of type " << static_cast<int>(type)
      << " by rule " << static_cast<int>(update.rule);
}

Shape rows(int64_t count, int64_t width, int64_t places) {
  return {{count, width}, {count, 1}, 0, places};
}

const std::vector<Shape>& small_shapes() {
  static const std::vector<Shape> kShapes{
      rows(1, 1, 1),
      rows(513, 3, 40),
      rows(70, 45, 300),
      rows(3, 4097, 2),
      rows(20, 300, 9),
      {{700, 2}, {700, 1}, 0, 9, 9, 150},  // Segments.
      {{9, 130}, {1, 130}, 1, 17},         // Columns.
      {{130, 5}, {130, 5}, 1, 9},          // Within short rows.
      {{3, 600}, {3, 600}, 1, 1000},       // Within long ones.
      {{70, 9}, {70, 9}, 0, 11},           // Within columns.
      {{5, 30, 7}, {5, 30, 1}, 1, 200},    // Rows of each sample.
  };
  return kShapes;
}

using Indexing = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Indexing, ::testing::ValuesIn(available_isas()), parameter_name);

TEST_P(Indexing, MovesRowsOfAnyWidth) {
  for (int64_t width = 1; width <= 130; ++width)
    check_moves({rows(9, width, 5), 1, Lies::kDensely, Lies::kDensely});
}

TEST_P(Indexing, MovesAnyNumberOfElements) {
  for (const int64_t count : kEdges) {
    for (const int64_t size : {1, 2, 4, 8}) {
      for (const Lies lies : kWaysToLie) check_moves({rows(count, 1, 700), size, lies, lies});
    }
  }
}

TEST_P(Indexing, MovesInAnyLayout) {
  int64_t turn = 0;
  for (const Shape& shape : small_shapes()) {
    for (const Lies table : kWaysToLie) {
      for (const Lies others : kWaysToLie) check_moves({shape, 1 << (turn++ % 5), table, others});
    }
  }
}

TEST_P(Indexing, CombinesRowsOfAnyWidth) {
  for (const Type type : {Type::kF32, Type::kF64, Type::kBF16, Type::kU8, Type::kI32}) {
    for (const int64_t width : {1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 64, 127}) {
      for (const Rule rule : {Rule::kSum, Rule::kMaximum}) {
        const Shape shape = rows(20, width, width % 2 == 0 ? 4 : 30);
        check_update({shape, size_of(type), Lies::kDensely, Lies::kDensely}, type, {rule});
      }
    }
  }
}

TEST_P(Indexing, CombinesRunsOfOneIndex) {
  for (const Type type : {Type::kF32, Type::kF64, Type::kI16, Type::kI64}) {
    for (const int64_t width : {1, 2, 3, 4}) {
      for (const Rule rule : {Rule::kSum, Rule::kMinimum}) {
        Shape shape = rows(1001, width, 7);
        shape.run = 100;
        check_update({shape, size_of(type), Lies::kWithGaps, Lies::kDensely}, type, {rule});
      }
    }
  }
}

TEST_P(Indexing, CombinesByEachRuleInAnyLayout) {
  constexpr std::array kTypes{Type::kF32, Type::kF16, Type::kI64, Type::kF64, Type::kI8};
  size_t turn = 0;
  for (const Shape& shape : small_shapes()) {
    for (const Rule rule : {Rule::kSum, Rule::kMean, Rule::kMinimum, Rule::kMaximum}) {
      for (const Lies lies : kWaysToLie) {
        const Type type = kTypes[++turn % (rule == Rule::kMean ? 2 : kTypes.size())];
        const double factor = rule == Rule::kSum && is_floating(type) ? 2 : 1;
        check_update({shape, size_of(type), lies, kWaysToLie[turn / 4 % 3]}, type,
                     {rule, turn % 7 < 4, factor});
      }
    }
  }
}

TEST_P(Indexing, SeveralIndicesAddUp) {
  Stored table({7, 5, 3}, 2);
  Stored items({600, 2, 3}, 2);
  const List first = random_numbers(600, -7, 7);
  const std::vector<int32_t> second{4, -5};
  const List first_sizes{600, 1, 1};
  const List second_sizes{2, 1};
  const List units{1, 1, 1};
  const List strides{0, 0, 1};
  const std::array<index::Index, 2> indices{
      {{{first.data(), Type::kI64, first_sizes, units}, 7, 15},
       {{second.data(), Type::kI32, second_sizes, std::span(units).first(2)}, 5, 3}}};
  ASSERT_TRUE(index::gather(
      {items.sizes, table.array().viewed(items.sizes, strides), items.array(), indices, true}));
  for_each_point(items.sizes, [&](const List& p) {
    const List place{(first[p[0]] + 7) % 7, (second[p[1]] + 5) % 5, p[2]};
    ASSERT_EQ(std::memcmp(items.at(p), table.at(place), 2), 0);
  });
}

TEST_P(Indexing, ABadIndexIsFoundBeforeAnythingIsWritten) {
  for (const Shape& shape : small_shapes()) {
    for (const Lies lies : kWaysToLie) {
      Indexed x(shape, 4, lies, lies);
      const int64_t huge = x.index_type == Type::kI32 ? INT32_MAX : INT64_MAX;
      const Bytes before = x.table.bytes;
      for (const int64_t bad : {shape.places, x.from_end ? ~shape.places : -1, huge, ~huge}) {
        x.names.back() = bad;
        x.index.assign(x.names, x.index_type);
        EXPECT_FALSE(index::is_in_range(x.problem()));
        for (const Rule rule : {Rule::kLast, Rule::kSum, Rule::kMean, Rule::kMaximum})
          EXPECT_FALSE(index::scatter(x.problem(Type::kF32), {rule, bad != huge}));
        ASSERT_TRUE(x.table.bytes == before);
        EXPECT_FALSE(index::gather(x.problem()));
      }
      EXPECT_FALSE(index::scatter(x.problem(Type::kF32), {Rule::kSum, true, 1, true}));
    }
  }
}

TEST_P(Indexing, ABadIndexIsFoundInEachLane) {
  for (const int64_t size : {1, 2, 4, 8}) {
    Indexed x(rows(35, 1, 9), size, Lies::kDensely, Lies::kDensely);
    for (int64_t& name : x.names) {
      const int64_t good = std::exchange(name, x.shape.places);
      x.index.assign(x.names, x.index_type);
      EXPECT_FALSE(index::gather(x.problem()));
      name = good;
    }
  }
}

// Marks come in runs of this length, and in any true byte.
void check_masks(const List& sizes, const List& of_mask, int64_t size, Lies lies, int64_t run,
                 int percent) {
  Stored table(sizes, size, lies);
  Stored mask(of_mask, 1, lies);
  const List draws = random_numbers((mask.count() / run) + 1, 0, 100);
  for (int64_t i = 0; i < mask.count(); ++i)
    mask.bytes[i] = draws[i / run] < percent ? static_cast<char>(1 << (i % 8)) : char{0};
  const auto for_each_marked = [&](const auto& body) {
    for_each_point(sizes, [&](const List& point) { *mask.at(point) != 0 ? body(point) : void(); });
  };

  Bytes expected;
  for_each_marked([&](const List& p) { std::copy_n(table.at(p), size, back_inserter(expected)); });
  Bytes packed;
  const auto items = [&](int64_t count) {
    packed.resize(count * size);
    return packed.data();
  };
  index::pack(sizes, table.array(), mask.array(), items);
  ASSERT_TRUE(packed == expected);

  std::ranges::reverse(packed);
  Stored wanted = table;
  int64_t done = 0;
  for_each_marked([&](const List& p) { std::memcpy(wanted.at(p), &packed[size * done++], size); });
  index::unpack(sizes, table.array(), mask.array(), items);
  ASSERT_TRUE(table.bytes == wanted.bytes);

  List one_row(sizes.size(), 1);
  one_row.back() = sizes.back();
  Stored row(one_row, size);
  for_each_marked([&](const List& p) { std::memcpy(wanted.at(p), row.at(p), size); });
  index::copy_marked(sizes, table.array(), mask.array(), row.array());
  ASSERT_TRUE(table.bytes == wanted.bytes);
}

TEST_P(Indexing, MasksOfAnyLengthAndDensity) {
  int64_t turn = 0;
  for (const int64_t count : kEdges) {
    for (const auto& [run, percent] : {std::pair{1, 0}, {1, 4}, {1, 60}, {150, 50}, {1, 100}})
      check_masks({count}, {count}, 1 << (turn++ / 2 % 5), Lies::kDensely, run, percent);
  }
}

TEST_P(Indexing, MasksInAnyLayout) {
  for (const Shape& shape : small_shapes()) {
    for (const Lies lies : kWaysToLie) check_masks(shape.items, shape.index, 4, lies, 1, 50);
  }
}

void check_repeats(int64_t count, int64_t most, Type type) {
  const List counts = random_numbers(count, 0, most + 1);
  Stored given({count}, size_of(type));
  given.assign(counts, type);
  List positions;
  for (int64_t i = 0; i < count; ++i) positions.insert(positions.end(), counts[i], i);
  Bytes result;
  index::repeat_positions(given.array(type), [&](int64_t total) {
    result.resize(total * size_of(type));
    return result.data();
  });
  ASSERT_EQ(std::ssize(result), std::ssize(positions) * size_of(type));
  if (result.empty()) return;
  Stored expected({std::ssize(positions)}, size_of(type));
  expected.assign(positions, type);
  ASSERT_TRUE(result == expected.bytes);
}

TEST_P(Indexing, PositionsAreRepeated) {
  for (const Type type : {Type::kI32, Type::kI64}) {
    for (const int64_t count : {1, 1024, 1025}) {
      for (const int64_t most : {0, 1, 40}) check_repeats(count, most, type);
    }
  }
  const List sizes{3};
  const List unit{1};
  for (const List& bad : {List{4, -1, 4}, List{INT64_MAX, INT64_MAX, 5}}) {
    index::repeat_positions({bad.data(), Type::kI64, sizes, unit}, [](int64_t) -> char* {
      ADD_FAILURE();
      return nullptr;
    });
  }
}

void check_join(List sizes, size_t dim, const List& lengths, int64_t size, Lies lies) {
  sizes[dim] = std::reduce(lengths.begin(), lengths.end());
  Stored result(sizes, size);
  Stored expected = result;
  std::vector<Stored> pieces;
  std::vector<Array> arrays;
  pieces.reserve(lengths.size());
  int64_t first = 0;
  for (const int64_t length : lengths) {
    sizes[dim] = length;
    Stored& piece = pieces.emplace_back(sizes, size, lies);
    std::ranges::generate(piece.bytes, std::minstd_rand(first + 1));
    arrays.push_back(piece.array());
    const int64_t shift = first * result.strides[dim] * size;
    for_each_point(sizes,
                   [&](const List& p) { std::memcpy(expected.at(p) + shift, piece.at(p), size); });
    first += length;
  }
  copy::join(result.array(), arrays, dim);
  ASSERT_TRUE(result.bytes == expected.bytes);
}

TEST_P(Indexing, ArraysAreJoined) {
  for (const int64_t size : {1, 2, 4, 8, 16}) {
    for (const int64_t count : {2, 3, 5, 17, 64, 65}) {
      const int64_t in_part = (16 << 10) / (count * size);
      for (const int64_t length : {int64_t{2}, int64_t{17}, in_part, in_part + 1})
        check_join({length, 1}, 1, List(count, 1), size, Lies::kDensely);
    }
    for (const Lies lies : kWaysToLie) {
      for (const size_t dim : {0, 1, 2}) check_join({9, 31, 5}, dim, {3, 1, 8}, size, lies);
    }
  }
}

// Large enough for threads, and for each way of keeping totals.
using LargeIndexing = OnEachBackend;
INSTANTIATE_TEST_SUITE_P(, LargeIndexing, ::testing::ValuesIn(available_backends()),
                         parameter_name);

TEST_P(LargeIndexing, ThreadsShareOutRowsAndPlaces) {
  for (const Shape& shape : {rows(3000, 40, 900), rows(40, 4100, 33), rows(3, 70000, 2),
                             Shape{{40, 2000}, {40, 2000}, 1, 500}}) {
    check_moves({shape, 8, Lies::kDensely, Lies::kDensely});
    check_update({shape, 8, Lies::kDensely, Lies::kDensely}, Type::kI64, {Rule::kSum});
  }
  check_masks({200'001}, {200'001}, 4, Lies::kDensely, 1, 70);
  check_repeats(9000, 20, Type::kI64);
  check_join({30'000, 1}, 1, {1, 1, 1}, 4, Lies::kDensely);
  check_join({30'000, 1}, 1, {3, 2}, 4, Lies::kDensely);
}

TEST_P(LargeIndexing, ThreadsCombineColumnsInCopies) {
  const Shape columns{{170, 601}, {170, 601}, 0, 150};
  for (const Type type : {Type::kU8, Type::kI64, Type::kF32}) {
    for (const Rule rule : {Rule::kSum, Rule::kMaximum}) {
      check_update({columns, size_of(type), Lies::kDensely, Lies::kDensely}, type,
                   {rule, rule == Rule::kSum});
    }
  }
}

TEST_P(LargeIndexing, TotalsAreKeptInPartsSlabsAndSlots) {
  Shape crowded = rows(1000, 192, 2400);  // Its first range has more rows than there are slots.
  crowded.named = 600;
  for (const Shape& shape : {rows(50'000, 3, 9), rows(600, 192, 600), crowded}) {
    for (const Rule rule : {Rule::kSum, Rule::kMean}) {
      check_update({shape, 2, Lies::kDensely, Lies::kDensely}, Type::kBF16,
                   {rule, rule == Rule::kSum});
    }
  }
}

}  // namespace
}  // namespace mylib::testing
