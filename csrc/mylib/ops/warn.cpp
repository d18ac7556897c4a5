#include "mylib/ops/warn.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace mylib::ops {

// Python supplies the kernel.
TORCH_LIBRARY_FRAGMENT(_mylib, library) { library.def("warn(str message) -> ()"); }

void warn(const std::string& message) {
  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("_mylib::warn", "");
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
    torch::jit::Stack stack{message};
    // Straight to the kernel, so that no tracer records the call.
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  } else {
    TORCH_WARN(message);
  }
}

}  // namespace mylib::ops
