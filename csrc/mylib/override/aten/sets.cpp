// Distinct elements, membership, and places among boundaries.
#include <ATen/native/BucketizationUtils.h>

#include "mylib/order/order.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

// The results are the values, the inverse and the counts. One that is not wanted is empty.
struct Wanted {
  bool consecutive;
  bool inverse;
  bool counts;
};

Outcome group_elements(Attempt& call, const Tensor& self, Wanted wanted) {
  const Tensor flat = self.contiguous().view(-1);
  const Tensor& inverse = call.make(1, wanted.inverse ? self.sizes() : IntArrayRef{0}, at::kLong);
  const auto allocate = [&](int64_t groups) {
    const Tensor& values = call.make(0, groups, self.scalar_type());
    const Tensor& counts = call.make(2, wanted.counts ? groups : 0, at::kLong);
    return order::Groups{to_write(values).data,
                         wanted.counts ? counts.mutable_data_ptr<int64_t>() : nullptr};
  };
  int64_t* numbers = wanted.inverse ? inverse.mutable_data_ptr<int64_t>() : nullptr;
  const order::Grouping grouping{wanted.consecutive, numbers, allocate};
  return order::unique(to_read(flat), grouping) ? kTaken : kNotFinite;
}

// Stock gives all three results here, wanted or not.
Outcome group_slices(Attempt& call, const Tensor& self, int64_t dim, bool consecutive) {
  if (self.dim() == 0) return kBadArgument;
  const Tensor slices = self.movedim(dim, 0).contiguous();
  const Tensor matrix = slices.view({slices.size(0), -1});
  const Tensor& inverse = call.make(1, slices.size(0), at::kLong);
  const auto allocate = [&](int64_t groups) {
    at::DimVector sizes(slices.sizes());
    sizes[0] = groups;
    call.results[0] = call.make(0, sizes, self.scalar_type()).movedim(0, dim);
    return order::Groups{to_write(call.results[0]).data,
                         call.make(2, groups, at::kLong).mutable_data_ptr<int64_t>()};
  };
  const order::Grouping grouping{consecutive, inverse.mutable_data_ptr<int64_t>(), allocate};
  return order::unique_rows(to_read(matrix), grouping) ? kTaken : kNotFinite;
}

constexpr Traits of_groups(const char* name) {
  return {.dtypes = kNumbersAndBool, .reads_bits = true, .name = name};
}

// Stock sorts whether it is asked to or not.
struct Unique {
  static constexpr Traits kTraits = of_groups("unique");
  static Work work(const Tensor& self, bool /*sorted*/, bool inverse, bool /*counts*/ = false) {
    return elementwise(inverse ? floors<"unique with inverse"> : floors<"unique">, {&self});
  }
  static Outcome run(Attempt& call, const Tensor& self, bool /*sorted*/, bool inverse,
                     bool counts = false) {
    return group_elements(call, self, {false, inverse, counts});
  }
};
const TakeOver<Unique, op::_unique> kUnique(cpu::_unique);
const TakeOver<Unique, op::_unique2> kUniqueWithCounts(cpu::_unique2);

template <bool kConsecutive>
struct UniqueSlices {
  static constexpr Traits kTraits = of_groups(kConsecutive ? "unique_consecutive" : "unique");
  static Work work(const Tensor& self, int64_t dim, auto... /*wanted*/) {
    return within(floors<"unique of slices">, self, dim);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, auto... /*wanted*/) {
    return group_slices(call, self, dim, kConsecutive);
  }
};
const TakeOver<UniqueSlices<false>, op::unique_dim> kUniqueSlices(cpu::unique_dim);
const TakeOver<UniqueSlices<true>, op::unique_dim_consecutive> kConsecutiveSlices(
    cpu::unique_dim_consecutive);

struct UniqueConsecutive {
  static constexpr Traits kTraits = UniqueSlices<true>::kTraits;
  static bool has_slices(const Tensor& self, int64_t dim) { return dim != 0 || self.dim() != 1; }
  static Work work(const Tensor& self, bool /*inverse*/, bool /*counts*/, OneDim dim) {
    if (dim && has_slices(self, *dim)) return UniqueSlices<true>::work(self, *dim);
    return elementwise(floors<"unique_consecutive">, {&self});
  }
  static Outcome run(Attempt& call, const Tensor& self, bool inverse, bool counts, OneDim dim) {
    if (dim && has_slices(self, *dim)) return UniqueSlices<true>::run(call, self, *dim);
    return group_elements(call, self, {true, inverse, counts});
  }
};
const TakeOver<UniqueConsecutive, op::unique_consecutive> kUniqueConsecutive(
    cpu::unique_consecutive);

// The floors go by the first, which may be compared with elements of another dtype.
Work against(const Floors& of, const Tensor& first, const Tensor& other) {
  if (other.numel() == 0) return kEmpty;
  if (other.dim() > kMaxDims) return kLayout;
  const at::ScalarType dtype = other.scalar_type();
  if (!ops::engine_type(dtype) || dtype == at::kBool || c10::isBarebonesUnsignedType(dtype))
    return kDtype;
  return elementwise(of, {&first});
}

struct Isin {
  static constexpr Traits kTraits{.dtypes = kNumbers, .reads_bits = true};
  static Work work(const Tensor& elements, const Tensor& members, bool assume_unique,
                   bool /*invert*/) {
    // Repeats would then show in stock's answers. Its time goes to a sort, which we take.
    if (assume_unique) return kNoConcern;
    if (members.dim() > 1 && !members.is_contiguous()) return kLayout;  // Stock may refuse those.
    if (members.numel() >= INT32_MAX) return kTooLarge;  // For the search among them.
    if (members.numel() > elements.numel())
      return against(floors<"isin, of few">, members, elements);
    const bool few = members.numel() <= loop::kLanes;
    return against(few ? floors<"isin, among few"> : floors<"isin">, elements, members);
  }
  static Outcome run(Attempt& call, const Tensor& elements, const Tensor& members,
                     bool /*assume_unique*/, bool invert) {
    if (!call.results[0].is_contiguous()) return kLayout;
    // Stock has two ways, which agree only on a promotion that keeps every value.
    const at::ScalarType common = c10::promoteTypes(elements.scalar_type(), members.scalar_type());
    if (common != at::native::result_type(elements, members) ||
        elements.is_floating_point() != members.is_floating_point())
      return kMixedDtypes;
    order::are_among(to_read(elements.to(common)),
                     to_read(members.to(common).contiguous().view(-1)), invert,
                     call.results[0].mutable_data_ptr<bool>());
    return kTaken;
  }
};
const TakeOver<Isin, op::isin_Tensor_Tensor, structured_isin_Tensor_Tensor> kIsin(cpu::isin,
                                                                                  cpu::isin_outf);

// Stock warns of a tensor that is not contiguous, but only once. So it has to do so itself, here in
// a search of two zeros.
void warn_as_stock(const Tensor& boundaries, const Tensor& values, const Tensor& sorter) {
  if (boundaries.is_contiguous() && values.is_contiguous() && sorter.is_contiguous()) return;
  const ops::StockScope stock;
  const Tensor zeros = ops::new_result({3}, {}, at::kLong).zero_();
  const auto like = [&](const Tensor& x) {
    return zeros.as_strided({2}, {x.is_contiguous() ? 1 : 2});
  };
  cpu::searchsorted(like(boundaries), like(values), false, false, {}, like(sorter));
}

struct Searchsorted {
  static constexpr Traits kTraits{.dtypes = kNumbers, .reads_bits = true};

  static Work work(const Tensor& boundaries, const Tensor& self, const auto&... /*rest*/) {
    if (boundaries.dim() == 0) return kBadArgument;
    if (boundaries.size(-1) >= INT32_MAX) return kTooLarge;
    if (boundaries.dim() > 1 && self.dim() > 0 && self.size(-1) < 4 * loop::kLanes)
      return against(floors<"search, for few in each row">, self, boundaries);
    const bool few = boundaries.size(-1) < loop::kLanes;
    return against(few ? floors<"search, among few"> : floors<"search">, self, boundaries);
  }

  static Outcome run(Attempt& call, const Tensor& boundaries, const Tensor& self, bool out_int32,
                     bool right, std::optional<std::string_view> side, const MaybeTensor& sorter) {
    const at::ScalarType dtype = out_int32 ? at::kInt : at::kLong;
    const Tensor order = sorter.value_or(Tensor());
    at::native::searchsorted_pre_check(boundaries, self, ops::new_result({0}, {}, dtype), out_int32,
                                       right, side, order);
    const Tensor& places = call.make(0, self.sizes(), dtype);
    if (!places.is_contiguous()) return kLayout;
    warn_as_stock(boundaries, self, order);
    const at::ScalarType common = at::native::result_type(boundaries, self);
    const Tensor dense_order = order.defined() ? order.contiguous() : order;
    order::search_sorted(to_read(boundaries.to(common).contiguous()),
                         reinterpret_cast<const int64_t*>(to_read(dense_order).data),
                         to_read(self.to(common).contiguous()), side ? side == "right" : right,
                         to_write(places));
    return kTaken;
  }
};
const TakeOver<Searchsorted, op::searchsorted_Tensor> kSearchsorted(cpu::searchsorted,
                                                                    cpu::searchsorted_outf);

struct Bucketize {
  static constexpr Traits kTraits = Searchsorted::kTraits;
  static Work work(const Tensor& self, const Tensor& boundaries, auto... /*rest*/) {
    return boundaries.dim() == 1 ? Searchsorted::work(boundaries, self) : kBadArgument;
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& boundaries, bool out_int32,
                     bool right) {
    return Searchsorted::run(call, boundaries, self, out_int32, right, {}, {});
  }
};
const TakeOver<Bucketize, op::bucketize_Tensor> kBucketize(cpu::bucketize, cpu::bucketize_outf);

}  // namespace
}  // namespace mylib::override
