// Ties the lower layers to torch's threads, and lets Python reach their settings. The library does
// not link to Python, so the settings travel as operators of the private namespace _mylib.
#include <ATen/Parallel.h>
#include <torch/library.h>

#include "mylib/parallel/backend.h"
#include "mylib/simd/isa.h"

namespace mylib::ops {

// Both namespaces are made of fragments alone, so a program may still define its own library with
// the name from torch's tutorials. Each operator adds itself: see publish().
TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  detail::set_host({at::get_num_threads, at::in_parallel_region});
  library.def("assume_cores", [](int64_t cores) { detail::assume_cores(static_cast<int>(cores)); });
  library.def("set_backend", [](const std::string& name) { set_backend(name); });
  library.def("get_backend", get_backend);
  library.def("available_backends", available_backends);
  library.def("set_isa", [](const std::string& name) { set_isa(name); });
  library.def("get_isa", get_isa);
  library.def("available_isas", available_isas);
}

}  // namespace mylib::ops
