#include "mylib/reduce/feeder.h"

namespace mylib::reduce {

void feed(const Pass& pass, int64_t leaf, States into) {
  const Leaf part = pass.plan.leaf(leaf);
  Feeder feeder(pass, part, into);
  if (pass.plan.walk == Walk::kAlong) return feed_along(feeder);
  if (pass.plan.walk == Walk::kShortRows) return feed_short_rows(feeder);
  pass.plan.fold == 1 ? feed_across(feeder) : feed_folded(feeder);
}

}  // namespace mylib::reduce
