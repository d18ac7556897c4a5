// Operators that write by an index or a mask.
#include <ATen/ScalarOps.h>

#include <numeric>

#include "mylib/map/map.h"
#include "mylib/override/aten/places.h"

namespace mylib::override {
namespace {

using index::Rule;

constexpr Traits kOfScatters{kSame, kAndComplex};
constexpr Traits kOfSums{kNoLessAccurate, kNumbersAndBool};

// Stock's sums stop growing: in bfloat16 at 256 terms, and in float32 they are 1% off at a million.
// A call that may have so many in one place is taken whatever its floor. Some of stock's kernels
// add the half types in float32.
Work summing(Work work, int64_t terms, bool stock_widens = false) {
  if (work.outcome != kTaken || surveying()) return work;
  const Tensor& table = *work.tensors[0];
  const bool is_coarse = table.itemsize() < sizeof(float) && !stock_widens;
  if (table.is_floating_point() && table.dtype() != at::kDouble &&
      terms > (is_coarse ? 256 : 1 << 20))
    work.floors = nullptr;
  return work;
}

// Each side has a cost for every place, so the calls with many terms for each have their own
// floors.
Work by_terms(Work work, int64_t terms, const Floors& of_many) {
  constexpr int64_t kMany = 4;
  if (work.outcome == kTaken && terms / kMany >= count_in(work.tensors[0]->sizes(), work.dims))
    work.floors = &of_many;
  return work;
}

Work summing_along(const Floors& of_few, const Floors& of_many, const Tensor& self, int64_t dim,
                   const Tensor& index, const Tensor& source) {
  const Work work = by_elements(of_few, self, dim, index, &source);
  const int64_t terms = count_in(index.sizes(), work.dims);
  return summing(by_terms(work, terms, of_many), terms, true);
}

// Stock writes up to the first bad index. So it raises its error on a copy.
Outcome refuse(const Tensor& table, const auto& stock) {
  const ops::StockScope scope;
  Tensor copy = table.clone();
  stock(copy);
  return kBadArgument;
}

// Makes the result `self` with these items. `stock` does the same in place.
Outcome scatter_into(Attempt& call, const Tensor& self, const Places& places, const Array& items,
                     index::Update update, const auto& stock) {
  call.commit();
  const Tensor& result = call.results[0];
  const index::Problem problem = places.with(items);
  if (!result.is_same(self)) {
    if (call.writes_to_argument && !index::is_in_range(problem)) return refuse(self, stock);
    copy::copy_values({to_write(result), to_read(self)});
    update.may_spoil = true;
  }
  return index::scatter(problem, update) ? kTaken : refuse(self, stock);
}

// For the forms of scatter, whose source may be larger than the index.
Outcome scatter_along(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index,
                      const Tensor& source, const index::Update& update, const auto& stock) {
  if (source.dim() != 0 && source.dim() != index.dim()) return kBadArgument;
  if (has_odd_bools(source)) return kDtype;
  const Places places(to_write(call.results[0]), at::maybe_wrap_dim(dim, self.dim()), index);
  const Array items = to_read(source);
  return scatter_into(call, self, places,
                      source.dim() == 0 ? items : items.viewed(index.sizes(), items.strides),
                      update, stock);
}

struct Scatter {
  static constexpr Traits kTraits = kOfScatters;
  static Work work(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
    return by_elements(floors<"scatter">, self, dim, index, &source);
  }
  static Work work(const Tensor& self, int64_t dim, const Tensor& index, const Scalar& value) {
    // Stock's conversions raise for what an element cannot hold, each in its own way.
    const bool is_special =
        self.is_floating_point() && value.isFloatingPoint() && !std::isfinite(value.toDouble());
    const bool is_bit = !value.isComplex() && (value.toDouble() == 0 || value.toDouble() == 1);
    const bool fits = is_special || is_bit || (!is_odd(value) && self.itemsize() >= 4) ||
                      (!is_odd(value) && self.is_floating_point());
    return fits ? by_elements(floors<"scatter a number">, self, dim, index) : kBadArgument;
  }

  template <class Source>
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index,
                     const Source& source) {
    const auto stock = [&](Tensor& x) { cpu::scatter_(x, dim, index, source); };
    if constexpr (std::is_same_v<Source, Scalar>) {
      const Tensor item = at::detail::scalar_tensor_static(source, self.scalar_type(), at::kCPU);
      return scatter_along(call, self, dim, index, item, {}, stock);
    } else {
      return scatter_along(call, self, dim, index, source, {}, stock);
    }
  }
};
const TakeOver<Scatter, op::scatter_src, structured_scatter_src> kScatter(cpu::scatter,
                                                                          cpu::scatter_,
                                                                          cpu::scatter_outf);
const TakeOver<Scatter, op::scatter_value, structured_scatter_value> kScatterValue(
    cpu::scatter, cpu::scatter_, cpu::scatter_outf);

struct ScatterAdd {
  static constexpr Traits kTraits = kOfSums;
  static Work work(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
    return summing_along(floors<"scatter_add">, floors<"scatter_add, many">, self, dim, index,
                         source);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index,
                     const Tensor& source) {
    return scatter_along(call, self, dim, index, source, {Rule::kSum},
                         [&](Tensor& x) { cpu::scatter_add_(x, dim, index, source); });
  }
};
const TakeOver<ScatterAdd, op::scatter_add, structured_scatter_add> kScatterAdd(
    cpu::scatter_add, cpu::scatter_add_, cpu::scatter_add_outf);

struct ScatterReduce {
  static constexpr Traits kTraits = kOfSums;

  // kLast for any other.
  static Rule rule_of(std::string_view name) {
    if (name == "sum") return Rule::kSum;
    if (name == "mean") return Rule::kMean;
    if (name == "amin" || name == "min") return Rule::kMinimum;
    return name == "amax" || name == "max" ? Rule::kMaximum : Rule::kLast;
  }

  static Work work(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                   std::string_view name, bool /*include_self*/) {
    const Rule rule = rule_of(name);
    if (rule == Rule::kLast) return kNoConcern;
    if (rule == Rule::kMean && !self.is_floating_point()) return kDtype;
    if (rule == Rule::kSum) return ScatterAdd::work(self, dim, index, source);
    if (rule == Rule::kMean)
      return summing_along(floors<"scatter, mean">, floors<"scatter, mean of many">, self, dim,
                           index, source);
    return by_elements(floors<"scatter, amax">, self, dim, index, &source);
  }

  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index,
                     const Tensor& source, std::string_view name, bool include_self) {
    return scatter_along(
        call, self, dim, index, source, {rule_of(name), include_self},
        [&](Tensor& x) { cpu::scatter_reduce_(x, dim, index, source, name, include_self); });
  }
};
const TakeOver<ScatterReduce, op::scatter_reduce_two, structured_scatter_reduce_two> kScatterReduce(
    cpu::scatter_reduce, cpu::scatter_reduce_, cpu::scatter_reduce_outf);

struct IndexAdd {
  static constexpr Traits kTraits{kNoLessAccurate, kNumbers};

  static auto stock(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) {
    return [&, dim](Tensor& x) { cpu::index_add_(x, dim, index, source, alpha); };
  }

  static Work work(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                   const Scalar& alpha) {
    if (source.dim() != self.dim() || is_odd(alpha)) return kBadArgument;
    if (!self.is_floating_point() && !(alpha.isIntegral(false) && alpha.equal(1))) return kDtype;
    const bool is_scatter = self.dim() > 1 && index.dtype() == at::kLong && alpha.equal(1) &&
                            (dim == 0 || dim == -1 || dim == self.dim() - 1);  // To stock.
    const Work slices = by_slices(floors<"index_add">, self, dim, index, &source);
    const Work work = summing(by_terms(slices, index.numel(), floors<"index_add, many">),
                              index.numel(), is_scatter);
    if (work.outcome != kTaken || self.numel() == 0 || work.reaches_its_floor()) return work;
    // This one writes nothing on a bad index at any size.
    bool in_range = true;
    map::all_below({index.sizes(), {to_read(index)}}, self.size(dim), in_range);
    return in_range ? work : refuse(self, stock(dim, index, source, alpha));
  }

  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, const Tensor& index,
                     const Tensor& source, const Scalar& alpha) {
    const Places places = slice_places(to_write(call.results[0]), dim, index);
    if (source.sizes() != IntArrayRef(places.sizes)) return kBadArgument;
    return scatter_into(call, self, places, to_read(source), {Rule::kSum, true, alpha.toDouble()},
                        stock(dim, index, source, alpha));
  }
};
const TakeOver<IndexAdd, op::index_add, structured_index_add> kIndexAdd(cpu::index_add,
                                                                        cpu::index_add_,
                                                                        cpu::index_add_outf);

// All forms of index_put come here, and so does the gradient of self[...].
struct IndexPut {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .dtypes = kAndComplex, .is_common = true, .name = "index_put"};

  static Work work(const Tensor& self, const Subscripts& list, const Tensor& values, bool adds,
                   bool /*unsafe*/) {
    const Brackets brackets(self, list);
    if (brackets.outcome != kTaken) return brackets.outcome;
    if (adds && self.is_complex()) return kDtype;
    if (!brackets.is_one_mask() && !adds) return brackets.work(floors<"index_put">, self, &values);
    if (!brackets.is_one_mask())
      return summing(brackets.work(floors<"index_put, sum">, self, &values), brackets.points);
    if (!adds && values.numel() == 1) return kNoConcern;  // Stock calls masked_fill_.
    return brackets.work(floors<"index_put by mask">, self, &values);
  }

  static Outcome run(Attempt& call, const Tensor& self, const Subscripts& list,
                     const Tensor& values, bool adds, bool unsafe) {
    if (has_odd_bools(values)) return kDtype;
    const Brackets brackets(self, list);
    if (brackets.needs_no_list(self)) {
      if (const auto outcome = by_mask(call, self, brackets, values, adds)) return *outcome;
    }
    std::vector<Tensor> lists;
    const Places places(to_write(self), brackets.indices(lists), true);
    if (!at::is_expandable_to(values.sizes(), places.sizes)) return kBadArgument;
    if (std::ranges::count(places.sizes, 0) > 0) return brackets.is_one_mask() ? kTaken : kEmpty;
    return scatter_into(call, self, places, to_read(values), {adds ? Rule::kSum : Rule::kLast},
                        [&](Tensor& x) { cpu::_index_put_impl_(x, list, values, adds, unsafe); });
  }

  // Empty where a list of the places would take less memory than a copy of their values.
  static std::optional<Outcome> by_mask(Attempt& call, const Tensor& self, const Brackets& brackets,
                                        const Tensor& values, bool adds) {
    const Array table = to_write(self);
    const Places of_one = brackets.places_of_mask(table, 1);
    const auto& [first, mask] = brackets.tensors[0];
    at::DimVector sizes = of_one.sizes;
    at::DimVector order(sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    const MaskedTable masked(table, brackets, order);
    const int64_t in_slice = count_in(sizes, ~DimSet{0});
    if (!adds && at::is_expandable_to(values.sizes(), sizes)) {  // The same for all places.
      at::DimVector strides(values.expand(sizes).strides());
      strides[first] = 0;
      strides.insert(strides.begin() + first, mask->dim() - 1, 0);
      call.commit();
      index::copy_marked(masked.sizes, masked.table, masked.mask,
                         to_read(values).viewed(masked.sizes, strides));
      return kTaken;
    }
    const int64_t in_values = static_cast<int64_t>(first) + values.dim() - std::ssize(sizes);
    sizes[first] = in_values < 0 ? 1 : values.size(in_values);
    const bool is_packed =
        !adds && values.is_contiguous() && values.numel() == count_in(sizes, ~DimSet{0});
    if (!is_packed && in_slice * self.element_size() > mask->dim() * int64_t{sizeof(int64_t)})
      return std::nullopt;
    Tensor packed;
    const auto fits = [&](int64_t count) {
      const int64_t given = std::exchange(sizes[first], count / in_slice);
      return at::is_expandable_to(values.sizes(), sizes) && (!is_packed || given == sizes[first]);
    };
    if (adds) {  // No place comes twice.
      index::pack(masked.sizes, masked.table, masked.mask, [&](int64_t count) -> char* {
        if (!fits(count)) return nullptr;
        return to_write(packed = ops::new_result(sizes, {}, self.scalar_type())).data;
      });
      if (!packed.defined()) return kBadArgument;
      cpu::add_(packed, values);
    }
    Outcome outcome = kBadArgument;
    index::unpack(masked.sizes, masked.table, masked.mask, [&](int64_t count) -> char* {
      if (!fits(count)) return nullptr;
      if (!adds) packed = is_packed ? values : values.expand(sizes).contiguous();
      if (packed.numel() != count) return nullptr;
      call.commit();
      outcome = kTaken;
      return to_read(packed).data;
    });
    return outcome;
  }
};
const TakeOver<IndexPut, op::_index_put_impl_> kIndexPut(cpu::_index_put_impl_);

// The gradient of `take`.
struct Put {
  static constexpr Traits kTraits = kOfSums;
  static Work work(const Tensor& self, const Tensor& index, const Tensor& source, bool adds) {
    // Stock refuses this, since its own threads race.
    const bool is_refused = !adds && at::globalContext().deterministicAlgorithms();
    if (index.dtype() != at::kLong || index.numel() != source.numel() || is_refused)
      return kBadArgument;
    const Work work = indexing(floors<"put">, loop::kind_of_slices, {&self, &index, &source},
                               ~DimSet{0}, static_cast<double>(index.numel()));
    return adds ? summing(work, index.numel()) : work;
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& index, const Tensor& source,
                     bool adds) {
    const auto stride = stride_of_all(self);
    if (!stride) return kLayout;
    if (has_odd_bools(source)) return kDtype;
    const Tensor list = index.reshape(source.sizes());
    return scatter_into(call, self, flat_places(to_write(self), *stride, list), to_read(source),
                        {adds ? Rule::kSum : Rule::kLast},
                        [&](Tensor& x) { cpu::put_(x, index, source, adds); });
  }
};
const TakeOver<Put, op::put_> kPut(cpu::put_);

struct MaskedScatter {
  static constexpr Traits kTraits = kOfScatters;
  static Work work(const Tensor& self, const Tensor& mask, const Tensor& source) {
    if (mask.dtype() != at::kBool || !at::is_expandable_to(mask.sizes(), self.sizes()))
      return kBadArgument;
    if (source.dtype() != self.dtype()) return kMixedDtypes;
    return elementwise(floors<"masked_scatter">, {&self, &mask});
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& mask, const Tensor& source) {
    if (has_odd_bools(source)) return kDtype;
    call.commit();
    const Tensor packed = source.contiguous();
    bool is_enough = false;
    index::unpack(self.sizes(), to_write(self), to_read(mask), [&](int64_t count) {
      is_enough = count <= packed.numel();
      return is_enough ? to_read(packed).data : nullptr;
    });
    if (is_enough) return kTaken;
    return refuse(self, [&](Tensor& x) { cpu::masked_scatter_(x, mask, source); });
  }
};
const TakeOver<MaskedScatter, op::masked_scatter_> kMaskedScatter(cpu::masked_scatter_);

struct EmbeddingGradient {
  static constexpr Traits kTraits{kNoLessAccurate};
  static Work work(const Tensor& gradient, const Tensor& index, const c10::SymInt& rows,
                   const c10::SymInt& /*padding*/, bool by_frequency) {
    if (gradient.dim() != index.dim() + 1 || !is_index(index) || rows <= 0 ||
        gradient.sizes().slice(0, index.dim()) != index.sizes())
      return kBadArgument;
    const Floors& of =
        by_frequency ? floors<"embedding, by frequency"> : floors<"embedding_dense_backward">;
    return summing(within(of, gradient, int64_t{-1}), index.numel());
  }

  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& index,
                     const c10::SymInt& rows, const c10::SymInt& padding, bool by_frequency) {
    Tensor table = call.make(0, {rows.expect_int(), gradient.size(-1)}, gradient.scalar_type());
    cpu::zero_(table);
    const Places places(to_write(table), {{0, to_read(index)}}, false);
    const index::Update update{by_frequency ? Rule::kMean : Rule::kSum, !by_frequency, 1, true};
    if (!index::scatter(places.with(to_read(gradient)), update)) return kBadArgument;
    if (padding >= 0 && padding < rows) table.select(0, padding.expect_int()).zero_();
    return kTaken;
  }
};
const TakeOver<EmbeddingGradient, op::embedding_dense_backward> kEmbeddingGradient(
    cpu::embedding_dense_backward_symint);

}  // namespace
}  // namespace mylib::override
