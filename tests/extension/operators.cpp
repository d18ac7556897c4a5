#include <ATen/Parallel.h>
#include <torch/library.h>

#include "mylib/ops/map_reduce.h"
#include "mylib/parallel/hints.h"
#include "mylib/parallel/parallel.h"

MYLIB_DECLARE_REDUCTION(product);
MYLIB_DECLARE_REDUCTION(greatest_sum);

namespace {

// Runs `product` after a change to what its library made of it.
template <class Change>
at::Tensor changed_product(const at::Tensor& x, Change change) {
  auto reduction = product();
  change(reduction);
  return mylib::map_reduce(reduction, {x});
}

}  // namespace

TORCH_LIBRARY(extension, library) {
  library.def("product_of_version", [](const at::Tensor& x, int64_t version) {
    return changed_product(x, [&](auto& reduction) { reduction.version = version; });
  });
  library.def("product_without_a_table", [](const at::Tensor& x) {
    return changed_product(x, [](auto& reduction) { reduction.table = nullptr; });
  });
  library.def("product_without_float64", [](const at::Tensor& x) {
    auto table = *product().table;
    table[index_of(mylib::Type::kF64)] = {};
    return changed_product(x, [&](auto& reduction) { reduction.table = &table; });
  });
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
