// Tiny products take a lane each. A block of them is turned into planes, one for each element of a
// matrix, unless it lies so already. A point is a matrix of one row.
#include "mylib/parallel/parallel.h"
#include "mylib/product/batch.h"

namespace mylib::product {
namespace {

// One operand on its way to or from the kernel.
class Turner {
 public:
  Turner(memory::Room& room, const Matrices& like, Type type, int64_t block)
      : type_(type), is_shared_(like.step == 0), pitch_(is_shared_ ? kTinyLanes : block + 16) {
    const int64_t bytes = like.first.count * like.first.width * pitch_ * size_of(type);
    if (like.present()) buffer_ = room.take(bytes);
    bytes_ = bytes;
  }

  // Where matrices `first` to `first + count` are to be written.
  Planes place(const Matrices& all, int64_t first, int64_t count) const {
    const Rows matrix = all[first];
    if (all.step == size_of(type_) && matrix.type == type_ && count % kTinyLanes == 0)
      return {matrix.data, matrix.row_stride, matrix.column_stride};
    const int64_t plane = pitch_ * size_of(type_);
    return {buffer_, matrix.width * plane, plane, is_shared_};
  }

  Planes read(const Matrices& all, int64_t first, int64_t count) {
    if (!all.present()) return {};
    const Planes planes = place(all, first, count);
    const Rows matrix = all[first];
    if (planes.data != buffer_ || (is_shared_ && std::exchange(held_, matrix.data) == matrix.data))
      return planes;
    // Leftovers in the spare lanes could be denormals, which are slow.
    if (!is_shared_ && count % kTinyLanes != 0) std::fill_n(buffer_, bytes_, 0);
    const int64_t lanes = is_shared_ ? kTinyLanes : count;
    const int64_t rows = std::max<int64_t>(copy::kMostStaged / (pitch_ * matrix.width), 1);
    for (int64_t row = 0; row < matrix.count; row += rows) {
      const Rows some = matrix.slice(row, rows);
      copy::to_buffer({buffer_ + (row * planes.row_stride), type_, pitch_}, view(some, all.step),
                      {lanes, some.width, some.count});
    }
    return planes;
  }

  void write(const Matrices& all, int64_t first, int64_t count) const {
    if (place(all, first, count).data != buffer_) return;
    copy::from_buffer(view(all[first], all.step), {buffer_, type_, pitch_},
                      {count, all.first.width, all.first.count});
  }

 private:
  static copy::View view(const Rows& matrix, int64_t step) {
    return {matrix.data, matrix.type, {step, matrix.column_stride, matrix.row_stride}};
  }

  Type type_;
  bool is_shared_;
  int64_t pitch_;
  int64_t bytes_ = 0;
  char* buffer_ = nullptr;
  const char* held_ = nullptr;  // The shared matrix that is in the buffer.
};

// The rows of one product, as a batch.
Batch points_of(const Batch& batch, int64_t index) {
  const auto rows_of = [&](const Matrices& all) {
    return Matrices{all[index].slice(0, 1), all.first.row_stride};
  };
  return {batch.shape().rows,   rows_of(batch.result), rows_of(batch.left),
          {batch.right[index]}, rows_of(batch.bias),   batch.beta,
          batch.alpha};
}

// The planes of so many products stay in L1.
int64_t block_of(const Batch& batch) {
  const int64_t kBytes = tune(0, 16) << 10;
  const auto bytes = [](const Matrices& all, Type type) {
    return all.step == 0 ? 0 : all.first.count * all.first.width * size_of(type);
  };
  const int64_t each = bytes(batch.result, batch.type()) + bytes(batch.left, batch.type()) +
                       bytes(batch.right, sums_of(batch.type()));
  constexpr int64_t kMost = copy::kMostStaged / kTinyDepth;
  return std::min({round_up(kBytes / std::max<int64_t>(each, 1), kTinyLanes), kMost,
                   round_up(batch.count, kTinyLanes)});
}

}  // namespace

void multiply_tiny(const Batch& batch) {
  const bool by_points = are_points(batch.shape().rows);
  const auto group = [&](int64_t index) { return by_points ? points_of(batch, index) : batch; };
  const Batch like = group(0);
  const Shape shape = like.shape();
  const Type type = batch.type();
  const int64_t block = block_of(like);
  const int64_t groups = by_points ? batch.count : 1;
  const detail::Work work(groups, like.count, shape.rows, shape.depth + 1, shape.columns);
  parallel_for(
      Range{0, groups}, Range{0, like.count, block}, work,
      [&](int /*worker*/, Range indices, Range firsts) {
        memory::Room room;
        Turner result(room, like.result, type, block);
        Turner left(room, like.left, type, block);
        Turner right(room, like.right, sums_of(type), block);
        Turner bias(room, like.bias, type, block);
        for (int64_t index = indices.start; index < indices.stop; ++index) {
          const Batch all = group(index);
          for (int64_t first = firsts.start; first < firsts.stop; first += block) {
            const int64_t count = std::min(block, all.count - first);
            multiply_planes({type, round_up(count, kTinyLanes), shape.rows, shape.depth,
                             shape.columns, result.place(all.result, first, count),
                             left.read(all.left, first, count), right.read(all.right, first, count),
                             bias.read(all.bias, first, count), all.beta, all.alpha});
            result.write(all.result, first, count);
          }
        }
      });
}

}  // namespace mylib::product
