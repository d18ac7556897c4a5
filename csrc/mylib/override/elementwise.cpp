#include "mylib/override/elementwise.h"

#include <ATen/Dispatch.h>
#include <ATen/ExpandUtils.h>
#include <ATen/ScalarOps.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/TypeProperties.h>

namespace mylib::override {
namespace {

// The operands of an iterator with one output. Its inputs go in that order.
class IteratedProblem : public reduce::Problem {
 public:
  explicit IteratedProblem(const at::TensorIteratorBase& iterator)
      : sizes_(iterator.shape().rbegin(), iterator.shape().rend()) {
    sizes = sizes_;
    for (int k = 0; k < iterator.ntensors(); ++k) {
      const Tensor& tensor = iterator.tensor(k);
      for (const int64_t bytes : iterator.strides(k))
        strides_[k].push_back(bytes / tensor.itemsize());
      std::ranges::reverse(strides_[k]);
      char* data = k == 0 ? ops::writable(tensor) : const_cast<char*>(ops::readable(tensor));
      (k == 0 ? per_element[0] : inputs[k - 1]) = {data, ops::type_of(tensor), sizes, strides_[k],
                                                   true};
    }
  }
  IteratedProblem(const IteratedProblem&) = delete;
  IteratedProblem& operator=(const IteratedProblem&) = delete;

 private:
  at::DimVector sizes_;
  std::array<at::DimVector, 4> strides_;
};

// `build` is where stock would find the arguments wrong. It is then left to say so.
Attempt fill_result(const auto& build, const auto& fill) {
  at::TensorIterator iterator;
  try {
    build(iterator);
  } catch (const c10::Error&) {
    return Outcome::kBadArgument;
  }
  if (iterator.numel() == 0) return Outcome::kEmpty;
  if (iterator.ndim() > kMaxDims) return Outcome::kLayout;
  fill(IteratedProblem(iterator));
  iterator.cast_outputs();
  return ops::Results{iterator.output()};
}

// The row's rules have screened `self`.
bool has_ordinary_dtype(const Tensor& x) {
  const at::ScalarType dtype = x.scalar_type();
  return ops::engine_type(dtype) && !c10::isBarebonesUnsignedType(dtype);
}

bool may_write(const Tensor& self, const Tensor& other) {
  return at::is_expandable_to(other.sizes(), self.sizes()) &&
         !loop::overlap(ops::footprint(self), ops::footprint(other)) &&
         !loop::overlaps_itself(ops::footprint(self));
}

Tensor filler_for(const Tensor& self, const at::Scalar& value) {
  // As in stock, the conversion raises for a number that the dtype cannot hold.
  return AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "", [&] {
    Tensor filler = ops::new_result(self, {}, self.scalar_type(), true);
    *filler.mutable_data_ptr<scalar_t>() = value.to<scalar_t>();
    return filler;
  });
}

Tensor filler_for(const Tensor& self, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0 && ops::is_plain(value));
  return filler_for(self, value.item());
}

}  // namespace

Tensor as_tensor(const at::Scalar& number) { return at::native::wrapped_scalar_tensor(number); }

Attempt run_comparison(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  if (!has_ordinary_dtype(call.tensors[0])) return Outcome::kDtype;
  const auto build = [&](at::TensorIterator& iterator) {
    iterator.build_comparison_op(Tensor(), call.self, call.tensors[0]);
  };
  return fill_result(build, [&](const reduce::Problem& problem) {
    reduce::compare(problem, static_cast<reduce::Comparison>(kOperation(call)));
  });
}

Attempt run_arithmetic(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  if (call.out.defined() && !may_write(call.out, call.tensors[0])) return Outcome::kOverlap;
  const auto build = [&](at::TensorIterator& iterator) {
    iterator.build_binary_op(call.out, call.self, call.tensors[0]);
  };
  return fill_result(build, [&](const reduce::Problem& problem) {
    reduce::combine(problem, static_cast<reduce::Arithmetic>(kOperation(call)));
  });
}

// A choice takes `tensors[0]` where the mask is true, and `self` elsewhere.
Request of_where(const Tensor& mask, const Tensor& self, const Tensor& other) {
  if (mask.scalar_type() != at::kBool || !has_ordinary_dtype(self)) return Outcome::kDtype;
  return ops::Call{.self = other, .per_sample = mask, .tensors = {self}};
}

template <class Value>
Request of_masked_fill(Tensor& self, const Tensor& mask, const Value& value) {
  // Before the filler is made, since an exception would cost as much as a small call.
  if (mask.scalar_type() != at::kBool || self.dtype() == at::kBool || !has_ordinary_dtype(self))
    return Outcome::kDtype;
  if (!may_write(self, mask)) return Outcome::kOverlap;
  try {
    return ops::Call{
        .self = self, .per_sample = mask, .out = self, .tensors = {filler_for(self, value)}};
  } catch (const c10::Error&) {
    return Outcome::kBadArgument;
  }
}
template Request of_masked_fill(Tensor&, const Tensor&, const at::Scalar&);
template Request of_masked_fill(Tensor&, const Tensor&, const Tensor&);

Attempt run_choice(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  const auto build = [&](at::TensorIterator& iterator) {
    const at::ScalarType dtype = at::native::result_type({call.tensors[0], call.self});
    at::TensorIteratorConfig config;
    config.check_all_same_dtype(false).add_owned_output(call.out);
    if (!call.out.defined()) config.declare_static_dtype_and_device(dtype, at::kCPU);
    config.add_const_input(call.per_sample);
    config.add_owned_const_input(call.tensors[0].to(dtype));
    iterator.build(config.add_owned_const_input(call.self.to(dtype)));
  };
  return fill_result(build, [](const reduce::Problem& given) {
    reduce::Problem problem = given;
    std::ranges::rotate(problem.inputs, problem.inputs.begin() + 1);  // The mask goes last.
    reduce::choose(problem);
  });
}

}  // namespace mylib::override
