// masked_flip and reverse_sequence.
#include <ATen/TensorOperators.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include "mylib/copy/copy.h"
#include "mylib/ops/copy/batch.h"
#include "mylib/ops/copy/permutation.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

struct MaskedFlip : Permutation {
  MaskedFlip()
      : Permutation("mylib::masked_flip(Tensor self, Tensor mask, int[1] dims) -> Tensor") {}

  DimSet check(const Call& call) const {
    check_movable(call.self);
    check_mask(*this, call);
    const DimSet flipped = parse_dims(call.dims, call.self.dim(), "dims");
    TORCH_CHECK(!contains(flipped, 0), name(), ": dims ", at::IntArrayRef(call.dims),
                " includes the batch (dimension 0)");
    return flipped;
  }

  Results run(const Call& call, bool compute) const override {
    const DimSet flipped = check(call);
    const at::Tensor result = result_like(call.self, call.self.scalar_type(), compute);
    if (compute && result.numel() > 0) {
      copy::masked_flip({to_write(result), to_read(call.self)}, flipped, to_read(call.per_sample));
    }
    return {result};
  }

  Results decompose(const Call& call) const override {
    const at::Tensor result = run(call, false)[0];
    const at::Tensor mask = aligned_with(call.per_sample, call.self, 0);
    return {laid_out_like(result, at::where(mask, call.self.flip(call.dims), call.self))};
  }

  Results batched(const Call& call, Call stacked) const override {
    check(call);
    return run_as_one_batch(*this, stacked, 0);
  }
};

constexpr Reads<int64_t> kSeqDim{"seq_dim"};
constexpr Reads<int64_t> kBatchDim{"batch_dim"};

struct ReverseSequence : Permutation {
  ReverseSequence()
      : Permutation(
            "mylib::reverse_sequence(Tensor self, Tensor lengths, int seq_dim=1, int batch_dim=0) "
            "-> Tensor") {}

  // Returns the dimensions of time and of the batch.
  std::pair<int64_t, int64_t> check(const Call& call) const {
    check_movable(call.self);
    const int64_t time = parse_dim(kSeqDim(call), call.self.dim(), "seq_dim");
    const int64_t batch = parse_dim(kBatchDim(call), call.self.dim(), "batch_dim");
    TORCH_CHECK(time != batch, name(), ": seq_dim and batch_dim are both dimension ", time);
    TORCH_CHECK(at::isIntegralType(call.per_sample.scalar_type(), false), name(),
                ": lengths must have an integer dtype, got ", call.per_sample.scalar_type());
    check_per_sample(*this, call, "lengths", batch);
    return {time, batch};
  }

  void check_lengths(const Call& call, int64_t time) const {
    const at::Tensor on_cpu = call.per_sample.cpu();
    const int64_t steps = call.self.size(time);
    if (const auto bad = copy::find_bad_length(to_read(on_cpu), steps)) {
      TORCH_CHECK(false, name(), ": lengths[", bad->sample, "] is ", bad->length,
                  ", but must be from 0 to ", steps, ", the size of dimension ", time);
    }
  }

  Results run(const Call& call, bool compute) const override {
    const auto [time, batch] = check(call);
    if (compute) check_lengths(call, time);
    const at::Tensor result = result_like(call.self, call.self.scalar_type(), compute);
    if (compute && result.numel() > 0) {
      copy::reverse_sequence({to_write(result), to_read(call.self)}, time, batch,
                             to_read(call.per_sample));
    }
    return {result};
  }

  Results decompose(const Call& call) const override {
    const auto [time, batch] = check(call);
    const at::Tensor& self = call.self;
    if (!at::isTensorSubclassLike(call.per_sample)) check_lengths(call, time);
    const at::Tensor step =
        aligned_with(at::arange(self.sym_size(time), self.options().dtype(at::kLong)), self, time);
    const at::Tensor length = aligned_with(call.per_sample.to(at::kLong), self, batch);
    const at::Tensor source = at::where(step < length, length - 1 - step, step);
    return {laid_out_like(run(call, false)[0], self.gather(time, source.expand_as(self)))};
  }

  Results batched(const Call& call, Call stacked) const override {
    return run_as_one_batch(*this, stacked, check(call).second);
  }
};

const Published<MaskedFlip> masked_flip;
const Published<ReverseSequence> reverse_sequence;

}  // namespace
}  // namespace mylib::ops
