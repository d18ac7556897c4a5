// The loops of an indexing problem, and how they are cut into batches.
#pragma once

#include "mylib/index/kernels/kernels.h"
#include "mylib/parallel/parallel.h"

namespace mylib::index {

// The operands. A mask takes the place of the first index.
inline constexpr size_t kTable = 0;
inline constexpr size_t kItems = 1;
inline constexpr size_t kIndices = 2;
inline constexpr size_t kOperands = kIndices + kMostIndices;

// Along a *free* dimension the table has a stride, so two steps of it never meet in one place.
// dims[0] is the *row*: a free one in which the table is dense and no index changes. Where there is
// none, it has a size of 1.
struct Nest {
  using Dim = loop::Dim<kOperands>;

  loop::Dims<kOperands> dims;
  std::array<char*, kOperands> data{};
  std::vector<Axis> axes;
  Type type = Type::kU8;
  int64_t item_size = 0;

  // In the order of memory.
  explicit Nest(const Problem& problem);
  // In the order of `sizes`. Items are absent if they are packed.
  Nest(loop::Sizes sizes, const Array& table, const Array& mask, const Array& items);

  static bool is_free(const Dim& dim) { return dim.stride[kTable] != 0; }
  static bool is_shared(const Dim& dim);  // Free, and with the same indices at each step.

  int64_t width() const { return dims[0].size; }
  bool has_dense_items() const { return width() == 1 || dims[0].stride[kItems] == item_size; }
  // How much of a row to take at a time, so that a batch has whole cache lines of the items too.
  int64_t best_width() const;
  int64_t free_points() const;
  // For each of those points, how many items there are, and how many places for them.
  int64_t terms() const { return loop::count(dims) / free_points(); }
  int64_t places() const;
  int64_t reach() const;  // The bytes from the table's first element to the end of its last.
  detail::Work work() const;

  // Whether a kernel can take the one index as it lies, in long runs.
  bool is_direct() const;

  // Only some steps of one dimension.
  Nest part(size_t dim, Range steps) const;
};

// The points of a batch are the whole of the inner dimensions, and some steps of the next. So the
// offsets of its rows from its first are the same in all batches, and are listed once.
class Batches {
 public:
  // Rows. A batch can have more than a list only where they are the steps of one dimension.
  static constexpr int64_t kMostListed = 512;
  static constexpr int64_t kMostRows = 8192;
  using List = std::array<int64_t, kMostListed + kListPadding>;

  struct Batch {
    loop::Offsets<kOperands> at;
    int64_t steps;
    int64_t rows;
    int64_t width;  // Less than the nest's only if a batch is a piece of one row.
  };

  Batches(const Nest& nest, int64_t most_elements, bool needs_lists);

  const Nest& nest;
  int64_t count;
  int64_t most_rows;
  std::array<List, 2> offsets;  // In the table, and of the items.

  Batch operator[](int64_t index) const;
  Rows rows_of(size_t operand, const Batch& batch) const;

  // Whether the elements of an operand follow each other in a batch. An index has one for each row.
  bool is_dense(size_t operand, int64_t item_size) const;
  // Copies them into a buffer where they do, or back.
  void stage(char* buffer, size_t operand, int64_t item_size, const Batch& batch,
             bool back = false) const;

 private:
  void list_offsets(size_t operand);

  size_t cut_ = 0;  // The dimension of which a batch has some steps.
  int64_t steps_;
  int64_t cuts_;
  std::array<bool, 2> is_dense_;
};

}  // namespace mylib::index
