// One leaf of a sweep: the blocks that its kernels get.
#include <algorithm>
#include <cstring>

#include "mylib/copy/copy.h"
#include "mylib/reduce/pass.h"

namespace mylib::drivers {
namespace {

using kernels::Block;
using kernels::kMinDense;
using kernels::States;

// The arrays that a sweep touches, and their places in the plan: the inputs, then a map's output.
struct Touched {
  std::array<const Array*, kernels::kMaxInputs + 1> array{};
  std::array<size_t, kernels::kMaxInputs + 1> operand{};
  int inputs;
  int count;

  Touched(const Sweep& sweep, const size_t* output) : inputs(sweep.kernels.inputs), count(inputs) {
    for (int k = 0; k < inputs; ++k) array[k] = &sweep.call.inputs[operand[k] = k];
    if (output == nullptr) return;
    array[count] = &sweep.call.per_element[*output];
    operand[count++] = kPerElement + *output;
  }

  Block::Array& side(Block& block, int k) const { return k < inputs ? block.in[k] : block.out; }
};

bool is_direct(const Array& array, int64_t stride, Type type) {
  return array.type == type && stride == size_of(type);
}

copy::View view(const Array& array, int64_t offset, int64_t stride0, int64_t stride1) {
  return {array.data + offset, array.type, {stride0, stride1}};
}

void transfer(bool inward, const copy::Buffer& buffer, const copy::View& array, int64_t size0,
              int64_t size1) {
  if (inward) {
    copy::to_buffer(buffer, array, {size0, size1, 1});
  } else {
    copy::from_buffer(array, buffer, {size0, size1, 1});
  }
}

kernels::Params params_from(kernels::Params params, int64_t result) {
  for (const double*& param : params) param = param == nullptr ? nullptr : param + result;
  return params;
}

}  // namespace

void Sweep::visit(int64_t index, States into, const size_t* output) const {
  Leaf leaf = plan.leaf(index);
  for (size_t k = 0; k < kOperands; ++k) leaf.offsets[k] += origin[k];
  if (plan.along) {
    visit_along(leaf, into, output);
  } else {
    visit_across(leaf, into, output);
  }
}

void Sweep::visit_along(const Leaf& leaf, States into, const size_t* output) const {
  const Touched touched(*this, output);
  const Offsets& element = plan.reduced[0].stride;
  const Offsets& run = plan.reduced[1].stride;
  const Offsets& result = plan.kept[0].stride;
  const int64_t item = size_of(type);
  const int64_t elements = leaf.size0 * leaf.size1;

  Scratch scratch;
  int64_t batch = results;
  std::array<char*, kernels::kMaxInputs + 1> buffer{};
  for (int k = 0; k < touched.count; ++k) {
    if (is_direct(*touched.array[k], element[touched.operand[k]], type)) continue;
    batch = std::clamp<int64_t>(kStagedElements / 2 / elements, 1, results);
    buffer[k] = scratch.take(batch * elements * item);
  }

  for (int64_t first = 0; first < results; first += batch) {
    Block block{std::min(batch, results - first),
                leaf.size1,
                leaf.size0,
                {},
                {},
                output == nullptr ? into.from(first) : into,
                params_from(params, first),
                &call.options,
                {leaf.offsets[kIndex], element[kIndex], run[kIndex]}};
    const auto stage = [&](int k) {
      const size_t o = touched.operand[k];
      const int64_t offset = leaf.offsets[o] + (first * result[o]);
      const int64_t distinct = result[o] == 0 ? 1 : block.results;
      const bool flat = leaf.size1 == 1;  // Then one transfer takes all the results.
      for (int64_t r = 0; r < (flat ? 1 : distinct); ++r) {
        transfer(k < touched.inputs, {buffer[k] + (r * elements * item), type, leaf.size0},
                 view(*touched.array[k], offset + (r * result[o]), element[o],
                      flat ? result[o] : run[o]),
                 leaf.size0, flat ? distinct : leaf.size1);
      }
    };
    for (int k = 0; k < touched.count; ++k) {
      const size_t o = touched.operand[k];
      if (buffer[k] == nullptr) {
        touched.side(block, k) = {touched.array[k]->data + leaf.offsets[o] + (first * result[o]),
                                  run[o], result[o]};
        continue;
      }
      touched.side(block, k) = {buffer[k], leaf.size0 * item, result[o] == 0 ? 0 : elements * item};
      if (k < touched.inputs && (first == 0 || result[o] != 0)) stage(k);
    }
    kernels.along(block);
    if (output != nullptr && buffer[touched.inputs] != nullptr) stage(touched.inputs);
  }
}

void Sweep::visit_across(const Leaf& leaf, States into, const size_t* output) const {
  const Touched touched(*this, output);
  const Offsets& row = plan.reduced[0].stride;
  const Offsets& result = plan.kept[0].stride;
  const int64_t item = size_of(type);
  const int64_t fold = plan.fold;

  // Runs the kernel on `runs` wide rows, each made of `side_by_side` rows, from row `first_row` on.
  const auto run_block = [&](int64_t first_row, int64_t runs, int64_t side_by_side, States states) {
    const int64_t width = side_by_side * results;
    const auto direct = [&](int k) {
      const size_t o = touched.operand[k];
      const bool lone = results == 1 && fold > 1;
      return width >= kMinDense && is_direct(*touched.array[k], lone ? row[o] : result[o], type) &&
             (side_by_side == 1 ? !lone : row[o] == results * item);
    };
    bool staged = false;
    for (int k = 0; k < touched.count; ++k) staged = staged || !direct(k);
    // Staging takes a range of the columns at a time, or if they are folded, all of them.
    const int64_t batches =
        staged && fold == 1 ? 1 + ((width * runs - 1) / (kStagedElements / 2)) : 1;
    for (int64_t b = 0; b < batches; ++b) {
      const int64_t first = (width * b / batches) & -kMinDense;
      const int64_t count =
          (b + 1 == batches ? width : (width * (b + 1) / batches) & -kMinDense) - first;
      const int64_t padded = std::max(count, kMinDense);
      // Rows a multiple of 512 bytes apart would crowd into a few sets of the cache.
      const int64_t pitch = padded + (fold == 1 && padded * item % 512 == 0 ? 64 / item : 0);
      Block block{padded,
                  runs,
                  1,
                  {},
                  {},
                  output == nullptr ? states.from(first) : states,
                  params_from(params, first),
                  &call.options,
                  {leaf.offsets[kIndex] + (first_row * row[kIndex]), 0, fold * row[kIndex]}};
      Scratch scratch;
      const auto offset = [&](size_t o) {
        return leaf.offsets[o] + (first_row * row[o]) + (first * result[o]);
      };
      const auto stage = [&](int k) {
        const size_t o = touched.operand[k];
        const copy::View array = view(*touched.array[k], offset(o), result[o], row[o]);
        char* data = touched.side(block, k).data;
        if (fold == 1) {
          transfer(k < touched.inputs, {data, type, pitch}, array, count, row[o] == 0 ? 1 : runs);
        } else {
          transfer(k < touched.inputs, {data, type, results}, array, results, runs * side_by_side);
        }
      };
      for (int k = 0; k < touched.count; ++k) {
        const size_t o = touched.operand[k];
        if (direct(k)) {
          touched.side(block, k) = {touched.array[k]->data + offset(o), fold * row[o], item};
          continue;
        }
        const int64_t bytes = runs * pitch * item;
        touched.side(block, k) = {scratch.take(bytes), row[o] == 0 ? 0 : pitch * item, item};
        if (k == touched.inputs) continue;
        if (padded > count) std::memset(block.in[k].data, 0, bytes);
        stage(k);
      }
      kernels.across(block);
      if (output != nullptr && !direct(touched.inputs)) stage(touched.inputs);
    }
  };

  const int64_t runs = leaf.size0 / fold;
  const int64_t left = leaf.size0 % fold;
  if (runs > 0) run_block(0, runs, fold, into);
  if (left == 0) return;
  if (output != nullptr) return run_block(runs * fold, 1, left, into);
  Scratch scratch;
  const States rest = runs > 0 ? take_states(scratch, kernels, columns()) : into;
  run_block(runs * fold, 1, left, rest);
  kernels.clear(rest.from(left * results), columns() - (left * results));
  if (runs > 0) kernels.combine(into, rest, columns());
}

}  // namespace mylib::drivers
