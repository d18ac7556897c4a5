#include "mylib/override/copies.h"

#include <ATen/ExpandUtils.h>
#include <ATen/autocast_mode.h>
#include <c10/core/MemoryFormat.h>
#include <c10/util/strides.h>

namespace mylib::override {
namespace {

const ops::Reads<at::DimVector> kShifts{"shifts"};
constexpr ops::Reads<int64_t> kFactor{"factor"};
constexpr ops::Reads<bool> kToPlane{"to_plane"};

at::MemoryFormat format_of(at::IntArrayRef sizes, at::IntArrayRef strides) {
  if (c10::is_channels_last_strides_2d(sizes, strides)) return at::MemoryFormat::ChannelsLast;
  if (c10::is_channels_last_strides_3d(sizes, strides)) return at::MemoryFormat::ChannelsLast3d;
  return at::MemoryFormat::Contiguous;
}

at::DimVector dense_strides(at::IntArrayRef sizes, at::MemoryFormat format) {
  if (format == at::MemoryFormat::Contiguous) return c10::contiguous_strides(sizes);
  const std::vector<int64_t> strides = sizes.size() == 4 ? c10::get_channels_last_strides_2d(sizes)
                                                         : c10::get_channels_last_strides_3d(sizes);
  return {strides.begin(), strides.end()};
}

// Stock rolls one dimension after the other, each by joining two slices. So its result is
// channels-last only if every slice on the way looks that way.
at::MemoryFormat format_after_roll(const Tensor& self, at::IntArrayRef dims,
                                   at::IntArrayRef shifts) {
  at::MemoryFormat format = at::MemoryFormat::Contiguous;
  if (self.dim() != 4 && self.dim() != 5) return format;
  at::DimVector strides(self.strides());
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto of_slice = [&](int64_t size) {
      at::DimVector sizes(self.sizes());
      sizes[dims[i]] = size;
      return format_of(sizes, strides);
    };
    format = of_slice(shifts[i]);
    if (format != of_slice(self.size(dims[i]) - shifts[i])) format = at::MemoryFormat::Contiguous;
    strides = dense_strides(self.sizes(), format);
  }
  return format;
}

// The strides of (..., C, H, W) as (..., C, H, W, row, column), where those two are within one
// square of `factor` pixels a side. `in_plane` says where the tensor has them: else in its
// channels.
at::DimVector split_strides(const Tensor& tensor, int64_t factor, bool in_plane) {
  at::DimVector strides(tensor.strides());
  const size_t c = strides.size() - 3;
  if (in_plane) {
    strides.append({tensor.stride(-2), tensor.stride(-1)});
    strides[c + 1] *= factor;
    strides[c + 2] *= factor;
  } else {
    strides.append({tensor.stride(-3) * factor, tensor.stride(-3)});
    strides[c] *= factor * factor;
  }
  return strides;
}

}  // namespace

at::DimVector broadcast_strides(const Tensor& source, at::IntArrayRef sizes) {
  at::DimVector strides(sizes.size());
  const int64_t added = std::ssize(sizes) - source.dim();
  for (int64_t d = 0; d < source.dim(); ++d)
    strides[added + d] = source.size(d) == 1 ? 0 : source.stride(d);
  return strides;
}

Request of_copy(Tensor& self, const Tensor& source, bool /*non_blocking*/) {
  if (!at::is_expandable_to(source.sizes(), self.sizes())) return Outcome::kBadArgument;
  if (!ops::can_copy(self.scalar_type(), source.scalar_type())) return Outcome::kMixedDtypes;
  if (self.numel() == 0) return Outcome::kEmpty;
  return ops::Call{.self = source, .out = self};
}

Attempt run_copy(Level /*level*/, const Request& request) {
  const Tensor& to = request.call.out;
  const Tensor& from = request.call.self;
  // Stock refuses some of these calls, and in the others its order of writing shows.
  const loop::Footprint target = ops::footprint(to);
  if (loop::overlap(target, ops::footprint(from)) ||
      (!to.is_non_overlapping_and_dense() && loop::overlaps_itself(target))) {
    return Outcome::kOverlap;
  }
  const at::DimVector strides = broadcast_strides(from, to.sizes());
  ops::copy_elements(ops::copy_problem(to, to.sizes(), to.strides(), from, strides),
                     to.scalar_type(), from.scalar_type());
  return ops::Results{to};
}

// The request has a shift for each of its dims, from 0 to below the size. With no dims, it has one
// for the flattened tensor.
Request of_roll(const Tensor& self, c10::SymIntArrayRef shifts, at::IntArrayRef dims) {
  if (!ops::is_plain(self)) return Outcome::kNotPlain;
  if (self.numel() == 0) return Outcome::kEmpty;
  // Stock joins its slices with cat, which under autocast refuses the other narrow types.
  if (self.is_floating_point() && self.element_size() < 4 &&
      at::autocast::is_autocast_enabled(at::kCPU) &&
      self.scalar_type() != at::autocast::get_autocast_dtype(at::kCPU)) {
    return Outcome::kDtype;
  }
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) return Outcome::kBadArgument;
  ops::Call call{.self = self};
  at::DimVector wrapped;
  for (size_t i = 0; i < shifts.size(); ++i) {
    // Stock's own arithmetic overflows on a shift near the end of the range.
    constexpr int64_t kFarthest = int64_t{1} << 62;
    const int64_t shift = shifts[i].maybe_as_int().value_or(kFarthest);
    if (shift <= -kFarthest || shift >= kFarthest) return Outcome::kBadArgument;
    if (!dims.empty()) {
      if (dims[i] < -self.dim() || dims[i] >= self.dim()) return Outcome::kBadArgument;
      call.dims.push_back(dims[i] < 0 ? dims[i] + self.dim() : dims[i]);
    }
    const int64_t size = dims.empty() ? self.numel() : self.size(dims[i]);
    wrapped.push_back(((shift % size) + size) % size);
  }
  call.parameters.push_back({kShifts.name, at::IntArrayRef(wrapped)});
  return call;
}

Attempt run_roll(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  const at::DimVector given = kShifts(call);
  const Tensor result = ops::result_like(call.self, call.self.scalar_type(), true,
                                         format_after_roll(call.self, call.dims, given));
  if (call.dims.empty()) {
    const Tensor dense = call.self.contiguous();
    const std::array size{dense.numel()};
    const std::array stride{int64_t{1}};
    copy::roll(ops::copy_problem(result, size, stride, dense, stride), given);
    return ops::Results{result};
  }
  at::DimVector shifts(result.dim());
  for (size_t i = 0; i < given.size(); ++i) {
    const int64_t dim = call.dims[i];
    shifts[dim] = (shifts[dim] + given[i]) % result.size(dim);
  }
  copy::roll(ops::copy_problem(result, call.self), shifts);
  return ops::Results{result};
}

template <bool ToPlane>
Request of_pixel_shuffle(const Tensor& self, int64_t factor) {
  if (!ops::is_plain(self)) return Outcome::kNotPlain;
  if (self.dim() < 3 || factor < 1) return Outcome::kBadArgument;
  const bool divides = ToPlane ? self.size(-3) % factor == 0 && self.size(-3) / factor % factor == 0
                               : self.size(-2) % factor == 0 && self.size(-1) % factor == 0;
  if (!divides || self.suggest_memory_format() == at::MemoryFormat::ChannelsLast3d)
    return Outcome::kBadArgument;
  return ops::Call{.self = self, .parameters = {{kFactor.name, factor}, {kToPlane.name, ToPlane}}};
}
template Request of_pixel_shuffle<false>(const Tensor&, int64_t);
template Request of_pixel_shuffle<true>(const Tensor&, int64_t);

Attempt run_pixel_shuffle(Level /*level*/, const Request& request) {
  const Tensor& self = request.call.self;
  const int64_t factor = kFactor(request.call);
  const bool to_plane = kToPlane(request.call);
  // `split` has the fewer channels and the smaller plane, and the result the larger of one of them.
  at::DimVector split(self.sizes());
  const size_t c = split.size() - 3;
  if (to_plane) split[c] /= factor * factor;
  for (size_t d = c + 1; d < split.size() && !to_plane; ++d) split[d] /= factor;
  at::DimVector sizes = split;
  if (!to_plane) sizes[c] *= factor * factor;
  for (size_t d = c + 1; d < sizes.size() && to_plane; ++d) sizes[d] *= factor;
  split.append({factor, factor});

  const Tensor result = ops::new_result_like(
      self, c10::fromIntArrayRefUnchecked(sizes),
      c10::fromIntArrayRefUnchecked(dense_strides(sizes, self.suggest_memory_format())), true);
  ops::copy_elements(ops::copy_problem(result, split, split_strides(result, factor, to_plane), self,
                                       split_strides(self, factor, !to_plane)),
                     self.scalar_type(), self.scalar_type());
  return ops::Results{result};
}

}  // namespace mylib::override
