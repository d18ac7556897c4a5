#pragma once

#include <string>

namespace mylib::ops {

// A Python UserWarning where torch_ext is imported, and a TORCH_WARN in a C++ host. TORCH_WARN
// alone would not do: under torch.ops it goes to stderr, past Python's warning filters.
void warn(const std::string& message);

}  // namespace mylib::ops
