#include "mylib/reduce/feeder.h"

namespace mylib::reduce {

void feed(const Pass& pass, int64_t leaf, States into) {
  const Leaf part = pass.plan.leaf(leaf);
  Feeder feeder(pass, part, into);
  if (pass.plan.walk == Walk::kAlong) return feed_along(feeder);
  if (pass.plan.walk == Walk::kShortRows) return feed_short_rows(feeder);
  pass.plan.fold == 1 ? feed_across(feeder) : feed_folded(feeder);
}

bool are_alike(const Pass& pass, int64_t first, int64_t last) {
  const ReducePlan& plan = pass.plan;
  const bool one_row =
      plan.walk == Walk::kAlong && plan.count == plan.reduced[0].size && pass.group.size() == 1;
  return one_row && !pass.kernels.indexed && pass.coefficients == Coefficients{} &&
         plan.leaf(last - 1).size0 == plan.leaf(first).size0;
}

void feed_alike(const Pass& pass, int64_t first, int64_t last, States into) {
  const Group leaves{pass.group.origin, 0, last - first, 1};
  const Pass of_leaves{pass.problem, pass.plan, pass.kernels,   pass.type,
                       leaves,       {},        pass.parameter, pass.output};
  const Leaf leaf = pass.plan.leaf(first);
  Feeder feeder(of_leaves, leaf, into);
  for (Side& side : std::span(feeder.sides).first(feeder.count))
    side.result_stride = leaf.size0 * side.element_stride;
  feed_along(feeder);
}

}  // namespace mylib::reduce
