// Between torch's generators and the random family.
#pragma once

#include <ATen/core/Generator.h>

#include "mylib/base/function_ref.h"
#include "mylib/override/takeover.h"
#include "mylib/random/random.h"

namespace mylib::override {

using AnyGenerator = std::optional<at::Generator>;

// Calls `use` with the state of that generator or the default one, under its lock, and then stores
// the state. It declines a generator of another kind, and a state that no seed leads to.
Outcome with_state(const AnyGenerator& generator,
                   detail::FunctionRef<void(random::Generator&)> use);

}  // namespace mylib::override
