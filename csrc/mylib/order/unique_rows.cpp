// Groups of equal rows. They are sorted by a key that holds as many of their leading columns as
// fit, and those that tie are then compared whole.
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

  // Negative, 0 or positive.
  int compare(int64_t a, int64_t b, int64_t from_column) const {
    constexpr int64_t kWide = 16;  // Equal rows are common, and mostly have the same bits.
    if (columns_ >= kWide && std::memcmp(row(a), row(b), row_bytes()) == 0) return 0;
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
  // In the order of the kernels' keys where zeros tie. Comparisons want one at a time.
  int64_t key(int64_t i, int64_t column) const {
    const T bits = item_at<T>(row(i), column);
    if constexpr (sizeof(T) == 1) {
      if (type_ == Type::kBool) return bits != 0 ? 1 : 0;
      if (type_ == Type::kU8) return static_cast<uint8_t>(bits);
    }
    // A branch on the sign would often be guessed wrong.
    const int64_t negates = (int64_t{bits} >> 63) & -int64_t{is_floating(type_)};
    return (bits ^ (negates & std::numeric_limits<T>::max())) - negates;
  }

  const char* data_;
  Type type_;
  int64_t rows_;
  int64_t columns_;
};

// The runs of equal rows, when they are taken in some order.
Runs runs_of(const auto& matrix, std::span<const int64_t> order) {
  return {std::ssize(order), [&](uint64_t* marks, Range piece) {
            int64_t ends = 0;
            for (int64_t i = piece.start, bit = 0; i < piece.stop; ++i, ++bit) {
              const bool is_end =
                  i + 1 == std::ssize(order) || matrix.compare(order[i], order[i + 1], 0) != 0;
              marks[bit / kMarksPerWord] |= uint64_t{is_end} << (bit % kMarksPerWord);
              ends += is_end ? 1 : 0;
            }
            return ends;
          }};
}

// Finds the order of a stable sort, and gives its runs.
Runs sort_whole(const auto& matrix, std::span<int64_t> order, int64_t columns) {
  const int64_t count = std::ssize(order);
  memory::Room room;
  auto* keys = room.take<uint64_t>(count);
  auto* sorted = room.take<uint64_t>(count);
  const int64_t packed = matrix.pack(keys);
  sort_row({reinterpret_cast<char*>(sorted), order.data()}, {reinterpret_cast<char*>(keys)}, count,
           {Type::kU64});
  if (packed == columns) return {reinterpret_cast<char*>(sorted), Type::kU64, count};
  const auto less = [&](int64_t a, int64_t b) {
    const int sign = matrix.compare(a, b, packed);
    return sign < 0 || (sign == 0 && a < b);
  };
  for (int64_t first = 0, last = 0; first < count; first = last) {
    while (last < count && sorted[last] == sorted[first]) ++last;
    const std::span ties = order.subspan(first, last - first);
    if (!std::ranges::is_sorted(ties, less)) std::ranges::sort(ties, less);
  }
  return runs_of(matrix, order);
}

template <class T>
void group_rows(const Array& array, const Grouping& grouping) {
  const Matrix<T> matrix(array);
  memory::Room room;
  const std::span order(room.take<int64_t>(array.sizes[0]), array.sizes[0]);
  if (grouping.consecutive) std::iota(order.begin(), order.end(), int64_t{0});
  const Runs runs =
      grouping.consecutive ? runs_of(matrix, order) : sort_whole(matrix, order, array.sizes[1]);
  const Groups groups = grouping.allocate(runs.size());
  const auto write = [&, bytes = matrix.row_bytes()](int64_t group,
                                                     std::span<const int64_t> starts) {
    for (const int64_t start : starts)
      std::memcpy(groups.values + (group++ * bytes), matrix.row(order[start]), bytes);
  };
  runs.write(write, groups.counts, grouping.inverse, order.data());
}

}  // namespace

bool unique_rows(const Array& matrix, const Grouping& grouping) {
  if (has_nan(matrix.data, matrix.type, matrix.sizes[0] * matrix.sizes[1])) return false;
  with_item_type(matrix.type, [&]<class T>() { group_rows<T>(matrix, grouping); });
  return true;
}

}  // namespace mylib::order
