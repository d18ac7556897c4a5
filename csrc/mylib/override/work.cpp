#include "mylib/override/work.h"

#include <ATen/ExpandUtils.h>

#include "mylib/ops/tensors.h"

namespace mylib::override {
namespace {

// While surveying, the first call to come to a floor leaves its place in the table here: name,
// class of dtype, kind and size.
thread_local std::tuple<std::string, int64_t, int64_t, double> surveyed;

size_t class_of(const Tensor& x) {
  constexpr std::array kOwn{at::kFloat, at::kDouble, at::kBFloat16, at::kHalf, at::kBool};
  const size_t own = std::ranges::find(kOwn, x.scalar_type()) - kOwn.begin();
  return own < kOwn.size() ? own : own + (x.itemsize() > 1 ? 1 : 0) + (x.itemsize() > 4 ? 1 : 0);
}

loop::Layout layout_of(const Work& work) {
  loop::Layout layout{{}, work.dims};
  for (size_t k = 0; k < work.tensors.size() && work.tensors[k] != nullptr; ++k)
    layout.arrays[k] = ops::footprint(*work.tensors[k]);
  return layout;
}

}  // namespace

Work::Work(const Floors& of, decltype(classify) by, Tensors inputs, DimSet reduced)
    : floors(&of), classify(by), tensors(inputs), dims(reduced) {
  const auto adds = [&](const Tensor* x) {
    return x != nullptr && !at::is_expandable_to(x->sizes(), inputs[0]->sizes());
  };
  size = adds(inputs[1]) || adds(inputs[2]) ? layout_of(*this).elements()
                                            : static_cast<double>(inputs[0]->numel());
}

bool Work::reaches_its_floor() const {
  if (floors == nullptr) return true;
  const size_t dtype = class_of(*tensors[0]);
  const auto kind = [&] { return static_cast<size_t>(classify(layout_of(*this))); };
  if (surveying() && std::get<0>(surveyed).empty())
    surveyed = {std::string(floors->name), dtype, kind(), size};
  if (surveying()) return survey == Survey::kAllReach;
  const auto [least, most] = std::ranges::minmax(floors->exponents[dtype]);  // Mostly these decide.
  return reaches(most) || (reaches(least) && reaches(floors->exponents[dtype][kind()]));
}

TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  library.def("set_survey", [](int64_t mode) { survey = static_cast<Survey>(mode); });
  library.def("take_surveyed", [] { return std::exchange(surveyed, {}); });
}

}  // namespace mylib::override
