// Between torch's generators and the random family.
#pragma once

#include <ATen/core/Generator.h>

#include "mylib/base/function_ref.h"
#include "mylib/ops/tensors.h"
#include "mylib/override/takeover.h"
#include "mylib/random/random.h"

namespace mylib::override {

using AnyGenerator = std::optional<at::Generator>;

// Calls `use` with the state of that generator or the default one, under its lock, and then stores
// the state. It declines a generator of another kind, and a state that no seed leads to.
Outcome with_state(const AnyGenerator& generator,
                   detail::FunctionRef<void(random::Generator&)> use);

// Has a function of the family fill a tensor.
Outcome draw_into(const at::Tensor& tensor, const AnyGenerator& generator, auto fill,
                  const auto&... parameters) {
  const Array to = ops::to_write(tensor);
  return with_state(generator, [&](random::Generator& state) { fill(to, parameters..., state); });
}

}  // namespace mylib::override
