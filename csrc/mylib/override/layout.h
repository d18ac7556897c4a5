// What the rules for reductions know of a call's layout. A rule's time is lost on every call that
// it hands on, so there are quick looks beside the whole plan.
#pragma once

#include "mylib/ops/reduce/reduction.h"
#include "mylib/override/attempt.h"

namespace mylib::override {

// Stock's loops step by this many bytes, and take what is left one element at a time.
inline constexpr int64_t kStockStep = 128;

// Of the shape that the inputs broadcast to.
int64_t elements(const ops::Call& call);

bool is_reduced(const ops::Call& call, const Tensor& input, int64_t dim);

// Whether one of two inputs is broadcast, or expanded, along a dimension where the other is not.
bool repeats_an_input(const ops::Call& call);

// Whether two inputs of one shape lie in memory in orders so unlike that to rearrange one costs
// more than stock's scalar loop. It pays only to transpose large planes, as between channels-last
// and contiguous.
bool are_tangled(const ops::Call& call);

// The innermost loop over `self`, in stock's plan and as a rule in ours. It settles the calls that
// stock runs fastest.
struct InnerLoop {
  int64_t size = 1;
  int64_t step = 1;
  bool reduced = true;
  int64_t expansion = 1;  // Of the dimensions with a stride of 0, which stock reads over and over.
  int64_t item_size;

  explicit InnerLoop(const ops::Call& call);

  int64_t bytes() const { return size * item_size; }
  bool fills_stocks_vectors() const { return step == 1 && bytes() >= kStockStep; }
  bool has_wide_columns() const { return !reduced && fills_stocks_vectors(); }
  bool has_narrow_columns() const { return !reduced && size < reduce::kMinDense; }
  // We gather these one element at a time, and then transpose them.
  bool has_strided_rows_of_8_bytes() const {
    return reduced && step > 1 && item_size == 8 && size > reduce::kMinDense &&
           size <= reduce::kMostAdditions;
  }
  bool is_short_row() const { return reduced && size < reduce::kMinDense; }
  // Our results then cost more than stock's do, which takes this many copies to make up for.
  static constexpr int64_t kManyCopies = 16;
  bool is_expanded() const { return expansion >= kManyCopies; }
};

// judge(outline of the call's plan). A bad call has none, and is left for our operator to refuse.
template <class Judge>
bool by_plan(const Request& request, Judge judge,
             reduce::Positions positions = reduce::Positions::kUnused) {
  try {
    return judge(dynamic_cast<const ops::Reduction&>(*request.op).outline(request.call, positions));
  } catch (const c10::Error&) {
    return true;
  }
}

// Many calls of a kernel, with so few elements each that setting them up takes longer than stock.
bool is_fragmented(const reduce::Outline& plan, int64_t least_per_call);

// Whether the call's plan is fragmented. For a small call that is an estimate, with no plan made.
bool falls_apart(const Request& request, int64_t least_per_call);

}  // namespace mylib::override
