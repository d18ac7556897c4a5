// Operators that move elements.
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/autocast_mode.h>

#include "mylib/override/aten/places.h"

namespace mylib::override {
namespace {

struct Flip {
  static constexpr Traits kTraits{kSame, kAndComplex};
  static Work work(const Tensor& self, Dims /*dims*/) { return Work(self); }
  static Outcome run(Attempt& call, const Tensor& self, IntArrayRef dims) {
    const DimSet flipped = at::dim_list_to_bitset(dims, self.dim()).to_ullong();
    call.commit();
    call.results[0] = ops::result_like(self, self.scalar_type(), true);
    copy::flip({to_write(call.results[0]), to_read(self)}, flipped);
    return kTaken;
  }
};
const TakeOver<Flip, op::flip> kFlip(cpu::flip);

struct Copy {
  static constexpr Traits kTraits{
      .dtypes = kAny, .key = kBelowAutograd, .is_common = true, .name = "copy_"};

  static Work work(const Tensor& self, const Tensor& source, bool /*non_blocking*/) {
    if (source.numel() <= 1) return kNoConcern;
    if (source.is_floating_point() && at::isIntegralType(self.scalar_type(), true))
      return elementwise(
          self.itemsize() == 1 ? floors<"convert to bytes"> : floors<"convert to integers">,
          {&source, &self});
    if (ops::lie_alike(self, source)) return kNoConcern;
    if (self.dtype() == source.dtype()) return elementwise(floors<"copy_">, {&self, &source});
    const bool wide = std::max(self.itemsize(), source.itemsize()) >= sizeof(double);
    return elementwise(wide ? floors<"convert 8 bytes"> : floors<"convert">, {&self, &source});
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& source, bool /*async*/) {
    if (!at::is_expandable_to(source.sizes(), self.sizes())) return kBadArgument;
    if (!ops::can_copy(self.scalar_type(), source.scalar_type())) return kMixedDtypes;
    call.commit();
    copy::copy_values({to_write(self), to_read(source)});
    return kTaken;
  }
};
const TakeOver<Copy, op::copy_> kCopy(below::copy_);

struct Roll {
  static constexpr Traits kTraits{kSame, kAny};
  static Work work(const Tensor& self, c10::SymIntArrayRef shifts, IntArrayRef dims) {
    // Stock joins its slices with cat, which under autocast refuses the other narrow types.
    if (self.is_floating_point() && self.element_size() < 4 &&
        at::autocast::is_autocast_enabled(at::kCPU) &&
        self.scalar_type() != at::autocast::get_autocast_dtype(at::kCPU))
      return kDtype;
    const size_t count = std::max<size_t>(dims.size(), 1);
    if (shifts.size() != count || (self.dim() == 0 && !dims.empty())) return kBadArgument;
    Work work = along(dims.empty() ? floors<"roll of all"> : floors<"roll">, self, Dims(dims));
    // Each further dimension doubles the corners, and each of those is a copy of its own.
    work.size = std::ldexp(work.size, 1 - static_cast<int>(count));
    return work;
  }

  static Outcome run(Attempt& call, const Tensor& self, auto shifts, IntArrayRef dims) {
    const auto wrapped = [&](size_t i, int64_t size) {
      const int64_t shift = shifts[i].expect_int();
      TORCH_CHECK(shift / (int64_t{1} << 62) == 0);  // Or stock's arithmetic would overflow.
      return ((shift % size) + size) % size;
    };
    // Stock rolls one dimension after the other, each by joining two slices. So its result is
    // channels-last only if every slice on the way looks that way.
    at::DimVector strides(dims.empty() ? c10::contiguous_strides(self.sizes())
                                       : at::DimVector(self.strides()));
    at::DimVector totals(self.dim());
    for (size_t i = 0; i < dims.size(); ++i) {
      const int64_t dim = at::maybe_wrap_dim(dims[i], self.dim());
      const int64_t shift = wrapped(i, self.size(dim));
      totals[dim] = (totals[dim] + shift) % self.size(dim);
      const auto of_slice = [&](int64_t size) {
        at::DimVector sizes(self.sizes());
        sizes[dim] = size;
        return ops::format_of(sizes, strides);
      };
      const bool agree = of_slice(shift) == of_slice(self.size(dim) - shift);
      strides =
          ops::dense_strides(self.sizes(), agree ? of_slice(shift) : at::MemoryFormat::Contiguous);
    }
    const at::DimVector all{wrapped(0, self.numel())};
    const Tensor& result = call.make(0, self.sizes(), self.scalar_type(), strides);
    dims.empty() ? copy::roll({to_write(result.view(-1)), to_read(self.contiguous().view(-1))}, all)
                 : copy::roll({to_write(result), to_read(self)}, totals);
    return kTaken;
  }
};
const TakeOver<Roll, op::roll> kRoll(cpu::roll_symint);

// And so `stack`.
struct Cat {
  static constexpr Traits kTraits{.dtypes = kAndComplex, .is_common = true};
  static Work work(const at::ITensorListRef& tensors, int64_t dim) {
    if (tensors.size() < 2) return kNoConcern;
    const Tensor* least = &tensors.front();
    double elements = 0;
    for (const Tensor& x : tensors) {
      if (x.dtype() != least->dtype()) return kNoConcern;  // Stock converts with copy_.
      if (x.numel() > 0 && (least->numel() == 0 || x.numel() < least->numel())) least = &x;
      elements += static_cast<double>(x.numel());
    }
    Work work(floors<"cat">, loop::kind_of_join, {least}, dims_of(*least, dim));
    work.size = elements / static_cast<double>(tensors.size());  // Each needs a plan.
    return work;
  }

  static Outcome run(Attempt& call, const at::ITensorListRef& tensors, int64_t dim) {
    const Tensor& result = call.results[0];
    std::vector<Array> pieces;
    for (const Tensor& x : tensors) {
      if (x.numel() > 0) pieces.push_back(to_read(x));
    }
    copy::join(to_write(result), pieces, at::maybe_wrap_dim(dim, result.dim()));
    return has_odd_bools(result) ? kDtype : kTaken;
  }
};
const TakeOver<Cat, op::cat, structured_cat> kCat(cpu::cat, cpu::cat_outf);

// pixel_shuffle moves channels into the plane, and pixel_unshuffle moves them back.
template <bool ToPlane>
struct PixelShuffle {
  static constexpr Traits kTraits{kSame, kAndComplex};
  static Work work(const Tensor& self, int64_t factor) {
    const bool is_video = self.suggest_memory_format() == at::MemoryFormat::ChannelsLast3d;
    if (self.dim() < 3 || factor < 1 || is_video) return kBadArgument;
    return elementwise(floors<"pixel_shuffle">, {&self});
  }

  static Outcome run(Attempt& call, const Tensor& self, int64_t factor) {
    at::DimVector sizes(self.sizes());
    const int64_t c = self.dim() - 3;
    for (const int64_t d : {c + 1, c + 2}) {
      if (sizes[ToPlane ? c : d] % factor != 0) return kBadArgument;
      sizes[ToPlane ? d : c] *= factor;
      sizes[ToPlane ? c : d] /= factor;
    }
    const Tensor& result = call.make(0, sizes, self.scalar_type(),
                                     ops::dense_strides(sizes, self.suggest_memory_format()));
    copy::shuffle_pixels({to_write(result), to_read(self)}, factor);
    return kTaken;
  }
};
const TakeOver<PixelShuffle<true>, op::pixel_shuffle> kPixelShuffle(cpu::pixel_shuffle);
const TakeOver<PixelShuffle<false>, op::pixel_unshuffle> kPixelUnshuffle(cpu::pixel_unshuffle);

}  // namespace
}  // namespace mylib::override
