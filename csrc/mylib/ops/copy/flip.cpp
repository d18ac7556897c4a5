// hflip, vflip and flip: to a new tensor, to `out`, or in place.
#include "mylib/copy/copy.h"

#include <c10/util/strides.h>

#include "mylib/ops/copy/permutation.h"
#include "mylib/ops/tensors.h"
#include "mylib/ops/warn.h"

namespace mylib::ops {
namespace {

class Flip : public Permutation {
 public:
  // `fixed` is the dimension of an operator that has no `dims`.
  explicit Flip(const char* schema, std::optional<int64_t> fixed = std::nullopt)
      : Permutation(schema), fixed_(fixed) {}

  Results run(const Call& call, bool compute) const override {
    const DimSet flipped = check(call);
    if (written() == &Call::self) {
      if (!compute || call.self.numel() == 0) return {call.self};
      check_distinct_elements(footprint(call.self), "self");
      copy::flip_in_place({to_write(call.self), to_read(call.self)}, flipped);
      return {call.self};
    }
    const at::Tensor result = written() == &Call::out
                                  ? prepare_out(call, compute)
                                  : result_like(call.self, call.self.scalar_type(), compute);
    if (compute && result.numel() > 0) copy::flip({to_write(result), to_read(call.self)}, flipped);
    return {result};
  }

  Results decompose(const Call& call) const override {
    const at::Tensor result = run(call, false)[0];
    const at::Tensor flipped = call.self.flip(dims_of(call));
    return {written() == nullptr ? flipped : result.copy_(flipped)};
  }

  bool ignores_signs() const override { return written() == &Call::self; }

  Results batched(const Call& call, Call stacked) const override {
    TORCH_CHECK(written() != &Call::out, name(), ": out is not supported under vmap");
    stacked.dims = behind_batch(dims_of(call), call.self.dim(), "dims");
    return find_operator(written() == nullptr ? "mylib::flip" : "mylib::flip_")(stacked);
  }

 private:
  DimSet check(const Call& call) const {
    check_movable(call.self);
    return parse_dims(dims_of(call), call.self.dim(), fixed_ ? "dimension" : "dims");
  }

  at::Tensor permute(const Call& call, const at::Tensor& tensor) const override {
    static const Operator& flip = find_operator("mylib::flip");
    return flip({.self = tensor, .dims = dims_of(call)})[0];
  }

  at::DimVector dims_of(const Call& call) const {
    return fixed_ ? at::DimVector{*fixed_} : call.dims;
  }

  const at::Tensor& prepare_out(const Call& call, bool compute) const {
    const at::Tensor& self = call.self;
    const at::Tensor& out = call.out;
    check_strided(out, "out");
    TORCH_CHECK(out.dtype() == self.dtype(), name(), ": out has dtype ", out.dtype(),
                ", but self has ", self.dtype());
    TORCH_CHECK(out.device() == self.device(), name(), ": out is on ", out.device(),
                ", but self is on ", self.device());
    TORCH_CHECK(!self.is_quantized(), name(), ": out is not supported for dtype ", self.dtype());
    if (compute) {
      out.storage().mutable_data();  // Gives a copy-on-write tensor the memory that it will have.
      Array target = footprint(out);
      const at::DimVector dense = c10::contiguous_strides(self.sizes());
      if (out.sizes() != self.sizes()) {  // Judge `out` as it will be once resized.
        target.sizes = self.sizes();
        target.strides = dense;
      }
      check_distinct_elements(target, "out");
      const bool may_meet = out.is_alias_of(self) || out.sizes() == self.sizes();
      TORCH_CHECK(!may_meet || !loop::overlap(target, footprint(self)), name(),
                  ": out overlaps self in memory; pass a separate tensor");
    }
    if (out.sym_sizes() != self.sym_sizes()) {
      if (out.sym_numel() != 0) {
        warn(c10::str(name(), ": out had shape ", out.sym_sizes(), " and was resized to ",
                      self.sym_sizes(), "; pass one of the right shape, or an empty one"));
      }
      out.resize__symint(self.sym_sizes());
    }
    return out;
  }

  std::optional<int64_t> fixed_;
};

const Published<Flip> hflip("mylib::hflip(Tensor self) -> Tensor", -1);
const Published<Flip> vflip("mylib::vflip(Tensor self) -> Tensor", -2);
const Published<Flip> flip("mylib::flip(Tensor self, int[1] dims) -> Tensor");
const Published<Flip> flip_out(
    "mylib::flip.out(Tensor self, int[1] dims, *, Tensor(a!) out) -> Tensor(a!)");
const Published<Flip> hflip_in_place("mylib::hflip_(Tensor(a!) self) -> Tensor(a!)", -1);
const Published<Flip> vflip_in_place("mylib::vflip_(Tensor(a!) self) -> Tensor(a!)", -2);
const Published<Flip> flip_in_place("mylib::flip_(Tensor(a!) self, int[1] dims) -> Tensor(a!)");

}  // namespace
}  // namespace mylib::ops
