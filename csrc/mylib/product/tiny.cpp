// Tiny products, a block at a time: some whole matrices, or some rows of one. An operand that is
// not dense float32 or float64 is staged.
#include "mylib/base/cache.h"
#include "mylib/parallel/parallel.h"
#include "mylib/product/batch.h"

namespace mylib::product {
namespace {

// `count` matrices of one operand.
struct Stack {
  Rows first;
  int64_t step;
  int64_t count;

  int64_t each() const { return first.count * first.width; }
  bool is_dense() const {
    return first.is_dense() && (count == 1 || step == each() * size_of(first.type));
  }
};

// The buffer of one operand, which is made when it is first needed.
class TinyStage {
 public:
  TinyStage(memory::Room& room, Type type, int64_t elements)
      : room_(room), type_(type), elements_(elements) {}

  Dense place(const Stack& stack, bool may_stay = true) {
    if (may_stay && stack.first.type == type_ && stack.is_dense())
      return {stack.first.data, stack.each()};
    if (data_ == nullptr) data_ = room_.take((elements_ * size_of(type_)) + detail::kCacheLine);
    return {data_, stack.each()};
  }

  Dense read(Stack stack, bool may_stay = true) {
    const bool is_shared = stack.step == 0 && stack.count > 1;
    if (is_shared) stack.count = 1;
    const Dense dense = place(stack, may_stay && !is_shared);
    const std::tuple wanted(stack.first.data, stack.first.count, stack.count);
    if (dense.data == data_ && std::exchange(held_, wanted) != wanted) {
      const auto [buffer, view, extent] = piece_of(stack);
      copy::to_buffer(buffer, view, extent);
      // The kernel reads on, and leftovers there could be denormals, which are slow.
      std::fill_n(data_ + (stack.count * stack.each() * size_of(type_)), detail::kCacheLine, 0);
    }
    return {dense.data, is_shared ? 0 : dense.step};
  }

  void write(const Stack& stack) {
    if (place(stack).data != data_) return;
    const auto [buffer, view, extent] = piece_of(stack);
    copy::from_buffer(view, buffer, extent);
  }

 private:
  std::tuple<copy::Buffer, copy::View, copy::Extent> piece_of(const Stack& stack) const {
    const Rows& first = stack.first;
    const int64_t all = stack.count * stack.each();
    if (stack.is_dense())
      return {
          {data_, type_, all}, {first.data, first.type, {size_of(first.type), 0, 0}}, {all, 1, 1}};
    return {{data_, type_, first.width},
            {first.data, first.type, {first.column_stride, first.row_stride, stack.step}},
            {first.width, first.count, stack.count}};
  }

  memory::Room& room_;
  Type type_;
  int64_t elements_;
  char* data_ = nullptr;
  std::tuple<char*, int64_t, int64_t> held_;
};

// The steps of the ranges are the matrices and the rows of a block.
void multiply_blocks(const Batch& batch, Range indices, Range firsts) {
  const Type type = is_half(batch.type()) ? Type::kF32 : batch.type();
  const Shape shape = batch.shape();
  memory::Room room;
  TinyStage result(room, type, indices.step * firsts.step * shape.columns);
  TinyStage left(room, type, indices.step * firsts.step * shape.depth);
  TinyStage right(room, type, indices.step * shape.depth * shape.columns);
  TinyStage bias(room, type, indices.step * firsts.step * shape.columns);
  for (int64_t index = indices.start; index < indices.stop; index += indices.step) {
    const int64_t count = std::min(indices.step, batch.count - index);
    // The kernel reads beyond `right`, so that is staged at the end of its array.
    const bool has_more = (batch.count - index - count) * batch.right.step >= detail::kCacheLine;
    const Dense factors = right.read({batch.right[index], batch.right.step, count}, has_more);
    for (int64_t first = firsts.start; first < firsts.stop; first += firsts.step) {
      const auto stack = [&](const Matrices& of) {
        return Stack{of[index].slice(first, firsts.step), of.step, count};
      };
      const Stack to = stack(batch.result);
      // A bias is always staged, since it may be the result.
      const Dense added = batch.bias.present() ? bias.read(stack(batch.bias), false) : Dense();
      multiply_dense({type, count, to.first.count, shape.depth, shape.columns, result.place(to),
                      left.read(stack(batch.left)), factors, added, batch.beta, batch.alpha});
      result.write(to);
    }
  }
}

}  // namespace

void multiply_tiny(const Batch& batch) {
  const Shape shape = batch.shape();
  const int64_t most_rows = copy::kMostStaged / std::max(shape.depth, shape.columns);
  const int64_t rows = std::min(shape.rows, most_rows);
  const int64_t matrices = std::min(most_rows / std::max(rows, shape.depth), batch.count);
  const detail::Work work(batch.count, shape.rows, 2 * (shape.depth + shape.columns));
  parallel_for(Range{0, batch.count, matrices}, Range{0, shape.rows, rows}, work,
               [&](int /*worker*/, Range indices, Range firsts) {
                 multiply_blocks(batch, indices, firsts);
               });
}

}  // namespace mylib::product
