// Groups of equal rows. They are sorted by a key that holds as many of their leading columns as
// fit, and those that tie are then compared whole.
#include <atomic>
#include <bit>
#include <numeric>

#include "mylib/memory/room.h"
#include "mylib/order/buckets.h"
#include "mylib/order/runs.h"

namespace mylib::order {
namespace {

// T is a signed integer of an element's size.
template <class T>
class Matrix {
 public:
  explicit Matrix(const Array& array)
      : data_(array.data), type_(array.type), rows_(array.sizes[0]), columns_(array.sizes[1]) {}

  int64_t row_bytes() const { return columns_ * int64_t{sizeof(T)}; }
  const char* row(int64_t i) const { return data_ + (i * row_bytes()); }
  bool have_same_bits(int64_t a, int64_t b) const {
    return std::memcmp(row(a), row(b), row_bytes()) == 0;
  }

  // Negative, 0 or positive.
  int compare(int64_t a, int64_t b, int64_t from_column) const {
    for (int64_t column = from_column; column < columns_; ++column) {
      const int64_t x = key(a, column);
      const int64_t y = key(b, column);
      if (x != y) return x < y ? -1 : 1;
    }
    return 0;
  }

  // Returns how many columns the keys hold.
  int64_t pack(uint64_t* keys) const {
    constexpr int64_t kMostColumns = 64;  // Each takes two passes.
    std::fill_n(keys, rows_, 0);
    int64_t column = 0;
    for (int left = 64; column < std::min(columns_, kMostColumns); ++column) {
      const int64_t first = key(0, column);
      int64_t least = first;
      int64_t greatest = first;
      uint64_t changes = 0;
      for (int64_t i = 1; i < rows_; ++i) {
        const int64_t own = key(i, column);
        least = std::min(least, own);
        greatest = std::max(greatest, own);
        changes |= own ^ first;
      }
      if (changes == 0) continue;
      // Whole numbers of a floating type end in many zeros.
      const int zeros = std::countr_zero(changes);
      const auto digit = [=](uint64_t own) { return (own - least) >> zeros; };
      left -= static_cast<int>(std::bit_width(digit(greatest)));
      if (left < 0) break;
      for (int64_t i = 0; i < rows_; ++i) keys[i] |= digit(key(i, column)) << left;
    }
    return column;
  }

 private:
  // As the kernels encode it where zeros tie, unless it is NaN.
  int64_t key(int64_t i, int64_t column) const {
    const T bits = item_at<T>(row(i), column);
    if constexpr (sizeof(T) == 1) {
      if (type_ == Type::kBool) return bits != 0 ? 1 : 0;
      if (type_ == Type::kU8) return static_cast<uint8_t>(bits);
    }
    return is_floating(type_) && bits < 0 ? std::numeric_limits<T>::min() - bits : bits;
  }

  const char* data_;
  Type type_;
  int64_t rows_;
  int64_t columns_;
};

// Of rows that differ only in the signs of zeros, ATen keeps the one that std::sort puts first.
// That depends only on how the rows compare, which the numbers of their groups tell as well.
void keep_atens_choice(const auto& matrix, char* values, std::span<int64_t> order,
                       const int64_t* inverse) {
  std::iota(order.begin(), order.end(), int64_t{0});
  std::sort(order.begin(), order.end(),
            [=](int64_t a, int64_t b) { return inverse[a] < inverse[b]; });
  for (auto row = order.rbegin(); row != order.rend(); ++row)
    std::memcpy(values + (inverse[*row] * matrix.row_bytes()), matrix.row(*row),
                matrix.row_bytes());
}

template <class T>
void group_rows(const Array& array, const Grouping& grouping) {
  const Matrix<T> matrix(array);
  const int64_t count = array.sizes[0];
  memory::Room room;
  auto* order = room.take<int64_t>(count);
  if (grouping.consecutive) {
    std::iota(order, order + count, int64_t{0});
  } else {
    auto* keys = room.take<uint64_t>(count);
    auto* sorted = room.take<uint64_t>(count);
    const int64_t packed = matrix.pack(keys);
    sort_row({reinterpret_cast<char*>(sorted), order}, {reinterpret_cast<char*>(keys)}, count,
             {Type::kU64});
    const auto less = [&](int64_t a, int64_t b) { return matrix.compare(a, b, packed) < 0; };
    for (int64_t first = 0, last = 0; first < count && packed < array.sizes[1]; first = last) {
      while (last < count && sorted[last] == sorted[first]) ++last;
      if (!std::is_sorted(order + first, order + last, less))
        std::sort(order + first, order + last, less);
    }
  }

  std::atomic<bool> zeros_differ = false;
  const Runs runs(count, [&](uint64_t* marks, Range piece) {
    int64_t ends = 0;
    for (int64_t i = piece.start, bit = 0; i < piece.stop; ++i, ++bit) {
      const bool is_end = i + 1 == count || matrix.compare(order[i], order[i + 1], 0) != 0;
      if (!is_end && is_floating(array.type) && !matrix.have_same_bits(order[i], order[i + 1]))
        zeros_differ.store(true, std::memory_order_relaxed);
      marks[bit / kMarksPerWord] |= uint64_t{is_end} << (bit % kMarksPerWord);
      ends += is_end ? 1 : 0;
    }
    return ends;
  });
  const Groups groups = grouping.allocate(runs.size());
  const auto write = [&, bytes = matrix.row_bytes()](int64_t group,
                                                     std::span<const int64_t> starts) {
    for (const int64_t start : starts)
      std::memcpy(groups.values + (group++ * bytes), matrix.row(order[start]), bytes);
  };
  runs.write(write, groups.counts, grouping.inverse, order);
  if (zeros_differ && !grouping.consecutive)
    keep_atens_choice(matrix, groups.values, std::span(order, count), grouping.inverse);
}

}  // namespace

bool unique_rows(const Array& matrix, const Grouping& grouping) {
  if (is_floating(matrix.type)) {
    const Coding coding{matrix.type};
    int64_t greatest = 0;
    with_key_type(matrix.type, [&]<class K>() {
      greatest = survey<K>({matrix.data}, coding, matrix.sizes[0] * matrix.sizes[1]).greatest;
    });
    if (greatest == key_range(coding).greatest) return false;
  }
  with_item_type(matrix.type, [&]<class T>() { group_rows<T>(matrix, grouping); });
  return true;
}

}  // namespace mylib::order
