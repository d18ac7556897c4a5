#include "mylib/index/nest.h"

#include <bit>
#include <functional>

#include "mylib/copy/copy.h"

namespace mylib::index {
namespace {

// So many rows repay a batch of their own.
constexpr int64_t kLongRun = 128;

using Operands = std::array<const Array*, kOperands>;

// Takes the arrays that are not null, and leaves the dimensions in the order of `sizes`.
void take_operands(Nest& nest, loop::Sizes sizes, const Operands& arrays) {
  nest.type = arrays[kTable]->type;
  nest.item_size = arrays[kTable]->item_size;
  nest.dims.reserve(sizes.size() + 1);
  for (size_t d = sizes.size(); d-- > 0;) {
    if (sizes[d] == 1) continue;
    Nest::Dim& dim = nest.dims.emplace_back(Nest::Dim{sizes[d]});
    for (size_t k = 0; k < kOperands && arrays[k] != nullptr; ++k)
      dim.stride[k] = arrays[k]->step(d, sizes.size());
  }
  for (size_t k = 0; k < kOperands && arrays[k] != nullptr; ++k) nest.data[k] = arrays[k]->data;
}

bool is_row(const Nest& nest, const Nest::Dim& dim) {
  return dim.stride[kTable] == nest.item_size && Nest::is_shared(dim);
}

}  // namespace

Nest::Nest(const Problem& problem) {
  Operands arrays{&problem.table, &problem.items};
  for (const Index& index : problem.indices) {
    arrays.at(kIndices + axes.size()) = &index.values;
    axes.push_back(
        {index.size, index.stride * problem.table.item_size, index.values.type, problem.from_end});
  }
  take_operands(*this, problem.sizes, arrays);
  loop::simplify(dims);
  const auto row = std::ranges::find_if(dims, [&](const Dim& dim) { return is_row(*this, dim); });
  if (row == dims.end()) {
    dims.emplace(dims.begin());
  } else {
    std::rotate(dims.begin(), row, row + 1);
  }
}

Nest::Nest(loop::Sizes sizes, const Array& table, const Array& mask, const Array& items) {
  take_operands(*this, sizes, {&table, &items, &mask});
  loop::merge(dims);
  if (dims.empty() || !is_row(*this, dims[0]) || (items.present() && !has_dense_items()))
    dims.emplace(dims.begin());
}

bool Nest::is_shared(const Dim& dim) {
  return is_free(dim) &&
         std::all_of(dim.stride.begin() + kIndices, dim.stride.end(), std::logical_not());
}

int64_t Nest::best_width() const {
  constexpr int64_t kSideOfTile = 64;
  const bool items_cross = std::ranges::any_of(dims, [&](const Dim& dim) {
    return dim.stride[kItems] != 0 && dim.stride[kItems] < dims[0].stride[kItems];
  });
  if (!items_cross) return width();
  const int64_t rows = std::min(loop::count(dims) / width(), kSideOfTile);
  return std::min(width(), kSideOfTile * kSideOfTile / rows);
}

int64_t Nest::free_points() const {
  int64_t points = 1;
  for (const Dim& dim : dims) points *= is_free(dim) ? dim.size : 1;
  return points;
}

int64_t Nest::places() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

int64_t Nest::reach() const {
  int64_t bytes = item_size;
  for (const Dim& dim : dims) bytes += (dim.size - 1) * dim.stride[kTable];
  for (const Axis& axis : axes) bytes += (axis.size - 1) * axis.stride;
  return bytes;
}

// To find a row takes as long as to sum this many elements.
detail::Work Nest::work() const {
  constexpr int64_t kPerRow = 6;
  return detail::Work(loop::count(dims) / width(), kPerRow + (width() * item_size / 4));
}

bool Nest::is_direct() const {
  return axes.size() == 1 && axes[0].type == Type::kI64 && axes[0].stride > 0 && dims.size() > 1 &&
         (dims[1].size >= kLongRun || dims.size() == 2) && !is_free(dims[1]) &&
         dims[1].stride[kIndices] == sizeof(int64_t);
}

Nest Nest::part(size_t dim, Range steps) const {
  Nest some = *this;
  some.dims[dim].size = steps.size();
  for (size_t k = 0; k < kOperands; ++k) some.data[k] += steps.start * dims[dim].stride[k];
  return some;
}

Batches::Batches(const Nest& of, int64_t most_elements, bool needs_lists) : nest(of) {
  const bool has_runs =
      nest.dims.size() == 2 || (nest.dims.size() > 2 && nest.dims[1].size >= kLongRun);
  const size_t last = has_runs ? 1 : nest.dims.size() - 1;
  const int64_t rows = has_runs && !needs_lists ? kMostRows : kMostListed;
  int64_t room = std::min(most_elements, rows * nest.width());
  for (most_rows = 1; cut_ < last && nest.dims[cut_].size <= room; ++cut_) {
    room /= nest.dims[cut_].size;
    most_rows *= cut_ > 0 ? nest.dims[cut_].size : 1;
  }
  const int64_t size = nest.dims[cut_].size;
  steps_ = std::min(size, room);
  most_rows *= cut_ > 0 ? steps_ : 1;
  count = cuts_ = detail::ceil_div(size, steps_);
  for (size_t d = cut_ + 1; d < nest.dims.size(); ++d) count *= nest.dims[d].size;
  for (const size_t operand : {kTable, kItems}) {
    is_dense_[operand] = is_dense(operand, nest.item_size);
    if (rows == kMostListed || cut_ == 0) list_offsets(operand);
  }
}

void Batches::list_offsets(size_t operand) {
  List& list = offsets[operand];
  list[0] = 0;
  int64_t listed = 1;
  for (size_t d = 1; d <= cut_; ++d) {
    const int64_t all = listed * (d == cut_ ? steps_ : nest.dims[d].size);
    for (int64_t step = nest.dims[d].stride[operand]; listed < all; step *= 2) {
      const int64_t more = std::min(listed, all - listed);
      std::transform(&list[0], &list[more], &list[listed], [&](int64_t at) { return at + step; });
      listed += more;
    }
  }
  std::fill_n(&list[listed], kListPadding, 0);
}

Batches::Batch Batches::operator[](int64_t index) const {
  const int64_t outer = index < cuts_ ? 0 : index / cuts_;
  const int64_t first = (index - (outer * cuts_)) * steps_;
  const int64_t steps = std::min(steps_, nest.dims[cut_].size - first);
  Batch batch{loop::locate(nest.dims, cut_ + 1, outer), steps, most_rows, nest.width()};
  loop::advance(batch.at, nest.dims[cut_], first);
  if (cut_ == 0) batch.width = steps;
  if (cut_ > 0 && steps < steps_) batch.rows = most_rows / steps_ * steps;
  return batch;
}

Rows Batches::rows_of(size_t operand, const Batch& batch) const {
  char* data = nest.data[operand] + batch.at[operand];
  if (is_dense_[operand] || cut_ == 0) return {data, batch.width * nest.item_size};
  return {data, nest.dims[1].stride[operand], cut_ > 1 ? offsets[operand].data() : nullptr};
}

bool Batches::is_dense(size_t operand, int64_t item_size) const {
  for (size_t d = operand < kIndices ? 0 : 1; d <= cut_; ++d) {
    const int64_t size = d == cut_ ? steps_ : nest.dims[d].size;
    if (size > 1 && nest.dims[d].stride[operand] != item_size) return false;
    item_size *= size;
  }
  return true;
}

void Batches::stage(char* buffer, size_t operand, int64_t item_size, const Batch& batch,
                    bool back) const {
  // Outermost first, from the end. Only a part of a nest has dimensions of 1 beside its row.
  std::array<int64_t, kMaxDims + 1> sizes;
  std::array<int64_t, kMaxDims + 1> strides;
  std::array<int64_t, kMaxDims + 1> dense;
  size_t rank = 0;
  int64_t elements = 1;
  for (size_t d = operand < kIndices ? 0 : 1; d <= cut_; ++d) {
    const size_t own = kMaxDims - rank++;
    sizes[own] = d == cut_ ? batch.steps : nest.dims[d].size;
    strides[own] = nest.dims[d].stride[operand] >> std::countr_zero<uint64_t>(item_size);
    dense[own] = std::exchange(elements, elements * sizes[own]);
  }
  const auto array = [&](char* data, loop::Sizes steps) {
    return Array::of_width(data, item_size, loop::Sizes(sizes).last(rank), steps.last(rank));
  };
  const Array staged = array(buffer, dense);
  const Array own = array(nest.data[operand] + batch.at[operand], strides);
  copy::rearrange(back ? copy::Problem{own, staged} : copy::Problem{staged, own});
}

}  // namespace mylib::index
