#pragma once

#include <optional>

#include "mylib/base/function_ref.h"
#include "mylib/copy/plan.h"
#include "mylib/parallel/range.h"

namespace mylib::copy {

// The first half of a copy that changes its elements: it brings them into the result's order, in
// their own type and a block at a time.
class Runs {
 public:
  // Gets `count` dense elements, which belong in the result from element `first` on.
  using Take = detail::FunctionRef<void(int64_t first, const char* elements, int64_t count)>;

  // The plan is that of a result with the source's size of element, `item_size`.
  Runs(CopyPlan plan, int64_t item_size);

  const CopyPlan& plan() const { return plan_; }

  // For pixels [begin, end) of the plan.
  void for_each(const char* from, int64_t begin, int64_t end, Take take) const;

 private:
  void give(const loop::Dims<2>& dims, int64_t in_result, const char* from, Range pixels,
            Take take) const;

  CopyPlan plan_;
  int item_shift_;
  std::optional<Blocks> staged_;  // None if the source has such runs itself.
  loop::Dims<2> of_largest_;      // From the buffer, for the largest block.
};

}  // namespace mylib::copy
