#include "mylib/ops/order/problem.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<int64_t> kK{"k"};
constexpr Reads<bool> kLargest{"largest"};

// As in torch, a 0-dim tensor is its own result.
struct TopK : Operator {
  TopK()
      : Operator(
            "mylib::topk(Tensor self, int k, int dim=-1, bool largest=True) -> (Tensor values, "
            "Tensor indices)") {}

  // Checks the call.
  int64_t dim_of(const Call& call) const {
    const at::SymDimVector sizes = check_real_input(*this, call);
    const int64_t dim = parse_dim(call.dims[0], std::ssize(sizes), "dim");
    const c10::SymInt size = sizes.empty() ? c10::SymInt(1) : sizes[dim];
    const int64_t k = kK(call);
    TORCH_SYM_CHECK(size.sym_ge(k) & c10::SymBool(k >= 0), name(), ": k is ", k,
                    ", but must be from 0 to ", size, ", the size of dimension ", dim);
    return dim;
  }

  Results run(const Call& call, bool compute) const override {
    const int64_t dim = dim_of(call);
    const int64_t k = call.self.dim() == 0 ? 1 : kK(call);
    at::SymDimVector sizes(call.self.sym_sizes());
    if (!sizes.empty()) sizes[dim] = k;
    const at::Tensor values = new_result(call.self, sizes, call.self.scalar_type(), compute);
    const at::Tensor indices = new_result(call.self, sizes, at::kLong, compute);
    if (compute && values.numel() > 0) {
      const size_t axis = sizes.empty() ? order::Problem::kNoAxis : dim;
      order::top({to_read(call.self), only(dim), to_write(values), to_write(indices), axis}, k,
                 kLargest(call));
    }
    return {values, indices};
  }

  Results decompose(const Call& call) const override {
    const int64_t dim = dim_of(call);
    const auto head = [&](const at::Tensor& sorted) {
      return sorted.dim() == 0
                 ? sorted
                 : sorted.narrow(dim, 0, kK(call)).clone(at::MemoryFormat::Contiguous);
    };
    const auto [values, indices] = call.self.sort(/*stable=*/true, dim, kLargest(call));
    return {head(values), head(indices)};
  }

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kSizes; }
  bool keeps_indices() const override { return true; }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    const at::Tensor zeros = gradients[0].new_zeros_symint(call.self.sym_sizes());
    return {zeros.scatter(call.dims[0], call.per_sample, gradients[0])};
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    return {tangents[0].gather(call.dims[0], call.per_sample), at::Tensor()};
  }

  Results batched(const Call& call, Call stacked) const override {
    stacked.dims = {dim_of(call) + 1};
    if (call.self.dim() > 0) return (*this)(stacked);
    return {stacked.self.clone(),
            stacked.self.new_zeros_symint(stacked.self.sym_sizes(), at::kLong)};
  }
};

const Published<TopK> topk;

}  // namespace
}  // namespace mylib::ops
