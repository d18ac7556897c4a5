#include <ATen/Parallel.h>
#include <torch/library.h>

#include "mylib/ops/map_reduce.h"
#include "mylib/parallel/hints.h"
#include "mylib/parallel/parallel.h"

MYLIB_DECLARE_REDUCTION(product);
MYLIB_DECLARE_REDUCTION(greatest_sum);

TORCH_LIBRARY(extension, library) {
  library.def("product", [](at::TensorList inputs, int64_t dim) {
    return mylib::map_reduce(product(), inputs, {{dim}});
  });
  library.def("greatest_sum", [](at::TensorList inputs, int64_t dim) {
    return mylib::map_reduce(greatest_sum(), inputs, {{dim}});
  });
  library.def("workers", []() -> int64_t { return mylib::worker_count(); });
  library.def("workers_inside_aten", [] {
    std::atomic<int64_t> most = 0;
    at::parallel_for(0, 100, 1, [&](int64_t, int64_t) { most = mylib::worker_count(); });
    return most.load();
  });
}
