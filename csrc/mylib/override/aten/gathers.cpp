// Operators that read by an index or a mask.
#include "mylib/override/aten/places.h"

namespace mylib::override {
namespace {

constexpr Traits kOfGathers{.dtypes = kAndComplex, .is_common = true};

// Fills the result, which has been made.
Outcome gather_from(Attempt& call, const Places& places) {
  const Tensor& result = call.results[0];
  const index::Problem problem = places.with(to_write(result));
  if (call.writes_to_argument && !index::is_in_range(problem)) return kBadArgument;
  if (!index::gather(problem)) return kBadArgument;
  return has_odd_bools(result) ? kDtype : kTaken;
}

struct IndexByBrackets {
  static constexpr Traits kTraits = kOfGathers;
  static Work work(const Tensor& self, const Subscripts& list) {
    const Brackets brackets(self, list);
    if (brackets.outcome != kTaken) return brackets.outcome;
    return brackets.work(brackets.is_one_mask() ? floors<"index by mask"> : floors<"index">, self);
  }

  static Outcome run(Attempt& call, const Tensor& self, const Subscripts& list) {
    const Brackets brackets(self, list);
    if (brackets.needs_no_list(self)) return by_mask(call, self, brackets);
    std::vector<Tensor> lists;
    const Places places(to_read(self), brackets.indices(lists), true);
    const bool is_empty = std::ranges::count(places.sizes, 0) > 0;
    if (is_empty && !brackets.is_one_mask()) return kEmpty;
    call.make(0, places.sizes, self.scalar_type(), places.stocks_strides());
    return is_empty ? kTaken : gather_from(call, places);
  }

  static Outcome by_mask(Attempt& call, const Tensor& self, const Brackets& brackets) {
    const Array table = to_read(self);
    const at::DimVector order = brackets.places_of_mask(table, 2).stocks_order();
    const MaskedTable masked(table, brackets, order);
    bool is_packed = false;
    index::pack(masked.sizes, masked.table, masked.mask, [&](int64_t count) {
      const Places places =
          brackets.places_of_mask(table, count / count_in(self.sizes(), ~brackets.dims));
      const Tensor& result =
          call.make(0, places.sizes, self.scalar_type(), places.stocks_strides());
      int64_t stride = 1;
      is_packed = std::ranges::all_of(order, [&](int64_t d) {
        const int64_t size = places.sizes[d];
        return std::exchange(stride, stride * size) == result.stride(d) || size == 1 || count == 0;
      });
      is_packed = is_packed && result.numel() == count;
      return is_packed ? to_write(result).data : nullptr;
    });
    if (!is_packed) return kLayout;
    return has_odd_bools(call.results[0]) ? kDtype : kTaken;
  }
};
const TakeOver<IndexByBrackets, op::index_Tensor> kIndex(cpu::index, cpu::index_outf);

// And so `embedding`.
struct IndexSelect {
  static constexpr Traits kTraits = kOfGathers;
  static Work work(const Tensor& self, int64_t dim, const Tensor& index) {
    return by_slices(floors<"index_select">, self, dim, index);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index) {
    const Places places = slice_places(to_read(self), dim, index);
    call.make(0, places.sizes, self.scalar_type());
    return gather_from(call, places);
  }
};
const TakeOver<IndexSelect, op::index_select> kIndexSelect(cpu::index_select,
                                                           cpu::index_select_outf);

struct Gather {
  static constexpr Traits kTraits = kOfGathers;
  static Work work(const Tensor& self, int64_t dim, const Tensor& index, bool /*sparse_grad*/) {
    return by_elements(floors<"gather">, self, dim, index);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index, bool) {
    return gather_from(call, Places(to_read(self), at::maybe_wrap_dim(dim, self.dim()), index));
  }
};
const TakeOver<Gather, op::gather, structured_gather> kGather(cpu::gather, cpu::gather_outf);

struct Take {
  static constexpr Traits kTraits{kSame, kAndComplex};
  static Work work(const Tensor& self, const Tensor& index) {
    if (index.dtype() != at::kLong) return kBadArgument;
    return indexing(floors<"take">, loop::kind_of_slices, {&self, &index}, ~DimSet{0},
                    static_cast<double>(index.numel()));
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& index) {
    const auto stride = stride_of_all(self);
    if (!stride) return kLayout;
    call.make(0, index.sizes(), self.scalar_type());
    return gather_from(call, flat_places(to_read(self), *stride, index));
  }
};
const TakeOver<Take, op::take> kTake(cpu::take, cpu::take_outf);

struct MaskedSelect {
  static constexpr Traits kTraits{kSame, kAndComplex};
  static Work work(const Tensor& self, const Tensor& mask) {
    if (mask.dtype() != at::kBool) return kBadArgument;
    return elementwise(floors<"masked_select">, {&self, &mask});
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& mask) {
    const at::DimVector sizes = at::infer_size_dimvector(self.sizes(), mask.sizes());
    const Tensor& result = call.results[0];
    index::pack(sizes, to_read(self), to_read(mask), [&](int64_t count) {
      return call.make(0, count, self.scalar_type()).is_contiguous() ? to_write(result).data
                                                                     : nullptr;
    });
    if (!result.is_contiguous()) return kLayout;
    return has_odd_bools(result) ? kDtype : kTaken;
  }
};
const TakeOver<MaskedSelect, op::masked_select> kMaskedSelect(cpu::masked_select,
                                                              cpu::masked_select_outf);

// It makes the index with which the forms for a tensor call index_select.
struct RepeatInterleave {
  static constexpr Traits kTraits{kSame, kNumbers};
  static Work work(const Tensor& counts, const auto& /*total*/) {
    if (counts.dim() != 1 || !is_index(counts)) return kBadArgument;
    return elementwise(floors<"repeat_interleave">, {&counts});
  }
  static Outcome run(Attempt& call, const Tensor& counts, const std::optional<c10::SymInt>& size) {
    if (counts.dtype() == at::kInt && counts.numel() > INT32_MAX) return kBadArgument;
    index::repeat_positions(to_read(counts.contiguous()), [&](int64_t total) -> char* {
      if (size && size->expect_int() != total) return nullptr;
      return to_write(call.make(0, total, counts.scalar_type())).data;
    });
    return call.results[0].defined() ? kTaken : kBadArgument;
  }
};
const TakeOver<RepeatInterleave, op::repeat_interleave_Tensor> kRepeatInterleave(
    cpu::repeat_interleave_symint);

}  // namespace
}  // namespace mylib::override
