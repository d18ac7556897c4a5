#include "mylib/override/aten/places.h"

#include <ATen/TensorUtils.h>
#include <c10/util/safe_numerics.h>

#include <numeric>
#include <ranges>

namespace mylib::override {
namespace {

constexpr std::array<int64_t, 1> kUnit{1};

IntArrayRef as_list(loop::Sizes list) { return {list.data(), list.size()}; }

}  // namespace

bool has_odd_bools(const Tensor& x) {
  if (x.dtype() != at::kBool || x.numel() == 0) return false;
  Array bytes = to_read(x);
  bytes.type = Type::kU8;
  return index::bins_for(bytes) > 2;
}

Work indexing(const Floors& of, decltype(Work::classify) by, Work::Tensors tensors, DimSet dims,
              double items) {
  if (tensors[2] != nullptr && tensors[2]->dtype() != tensors[0]->dtype()) return kMixedDtypes;
  Work work(of, by, {tensors[0]}, dims);
  work.tensors = tensors;
  work.size = items;
  work.may_mix_dtypes = true;
  return work;
}

Work by_slices(const Floors& of, const Tensor& table, int64_t dim, const Tensor& index,
               const Tensor* items) {
  const DimSet dims = dims_of(table, dim);
  if (dims == 0 || index.dim() > 1 || !is_index(index)) return kBadArgument;
  const auto in_slice = static_cast<double>(count_in(table.sizes(), ~dims));
  return indexing(of, loop::kind_of_slices, {&table, &index, items}, dims,
                  in_slice * static_cast<double>(index.numel()));
}

Work by_elements(const Floors& of, const Tensor& table, int64_t dim, const Tensor& index,
                 const Tensor* items) {
  if (index.dim() != table.dim() || table.dim() == 0 || !is_index(index)) return kBadArgument;
  return indexing(of, loop::kind_of_elements, {&table, &index, items}, dims_of(table, dim),
                  static_cast<double>(index.numel()));
}

Places::Places(const Array& table, const Chosen& indices, bool from_end)
    : table_(table), from_end_(from_end) {
  at::DimVector shape;
  DimSet dims = 0;
  for (const auto& [dim, values] : indices) {
    shape = at::infer_size_dimvector(shape, as_list(values.sizes));
    dims |= only(dim);
  }
  for (size_t d = 0; d < table.sizes.size(); ++d) {
    if (contains(dims, d)) continue;
    sizes.push_back(table.sizes[d]);
    strides_.push_back(table.strides[d]);
  }
  const bool are_adjacent = indices.back().first - indices[0].first + 1 == indices.size();
  first = are_adjacent ? indices[0].first : 0;
  rank_ = shape.size();
  const size_t after = sizes.size() - first;
  sizes.insert(sizes.begin() + first, shape.begin(), shape.end());
  strides_.insert(strides_.begin() + first, rank_, 0);
  TORCH_CHECK(sizes.size() <= kMaxDims);
  for (const auto& [dim, values] : indices) {
    auto& [own_sizes, own_strides] = lists_.at(indices_.size());
    own_sizes.assign(values.sizes.begin(), values.sizes.end());
    own_strides.assign(values.strides.begin(), values.strides.end());
    own_sizes.append(after, 1);
    own_strides.append(after, 0);
    indices_.push_back(
        {values.viewed(own_sizes, own_strides), table.sizes[dim], table.strides[dim]});
  }
}

Places::Places(const Array& table, size_t dim, const Tensor& index)
    : sizes(index.sizes()),
      table_(table),
      strides_(as_list(table.strides)),
      indices_{{to_read(index), table.sizes[dim], table.strides[dim]}} {
  strides_[dim] = 0;
}

// Stock hands a TensorIterator the table, and then each index: expanded, as int64, and viewed with
// dimensions of 1 around it. That orders the dimensions by the first operand that tells them apart.
at::DimVector Places::stocks_order() const {
  const IntArrayRef shape = IntArrayRef(sizes).slice(first, rank_);
  const size_t after = sizes.size() - first - rank_;
  at::DimVector padded = sizes;
  std::fill_n(padded.begin(), first, 1);
  std::fill_n(padded.rbegin(), after, 1);
  c10::SmallVector<at::DimVector, 3> operands{strides_};
  for (const index::Index& each : indices_) {
    const size_t own = each.values.sizes.size() - after;
    const IntArrayRef own_sizes(each.values.sizes.data(), own);
    at::DimVector strides(IntArrayRef(each.values.strides.data(), own));
    if (own_sizes != shape)
      strides = at::inferExpandGeometry_dimvector(own_sizes, strides, shape).strides;
    if (each.values.type == Type::kI32) strides = at::infer_dense_strides(shape, strides);
    operands.push_back(at::detail::computeStride(shape, strides, padded).value_or(padded));
    for (size_t d = 0; d < sizes.size(); ++d) operands.back()[d] *= padded[d] == sizes[d] ? 1 : 0;
  }
  at::DimVector order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  loop::order(order, [&](int64_t a, int64_t b) {
    for (const at::DimVector& strides : operands) {
      if (strides[a] == 0 || strides[b] == 0) continue;
      if (strides[a] != strides[b]) return strides[a] < strides[b] ? -1 : 1;
      if (sizes[a] < sizes[b]) return -1;
    }
    return 0;
  });
  return order;
}

at::DimVector Places::stocks_strides() const {
  const at::DimVector order = stocks_order();
  if (std::ranges::is_sorted(order, std::greater())) return c10::contiguous_strides(sizes);
  at::DimVector strides(sizes.size());
  uint64_t stride = 1;  // If this wraps, the tensor cannot be made.
  for (const int64_t d : order)
    strides[d] = static_cast<int64_t>(std::exchange(stride, stride * sizes[d]));
  return strides;
}

std::optional<at::DimVector> stride_of_all(const Tensor& table) {
  return at::detail::computeStride(table.sizes(), table.strides(), at::DimVector{table.numel()});
}

Places flat_places(const Array& table, IntArrayRef stride, const Tensor& index) {
  const std::array all{count_in(table.sizes, ~DimSet{0})};
  return {table.viewed(all, stride), {{0, to_read(index)}}, true};
}

Places slice_places(const Array& table, int64_t dim, const Tensor& index) {
  const Array given = to_read(index);
  const Array list = index.dim() == 0 ? given.viewed(kUnit, kUnit) : given;
  return {table, {{at::maybe_wrap_dim(dim, std::ssize(table.sizes)), list}}, false};
}

Brackets::Brackets(const Tensor& self, const Subscripts& list) {
  const auto rank = static_cast<size_t>(self.dim());
  at::DimVector shape{1};  // Of the indices together, innermost first.
  size_t dim = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    const Tensor* x = as_input(list, i);
    const bool is_mask = x != nullptr && x->dtype() == at::kBool;
    const size_t own = is_mask ? x->dim() : 1;
    if (own == 0 || dim + own > std::min<size_t>(rank, kMaxDims) ||
        (is_mask ? x->sizes() != self.sizes().slice(dim, own) : x != nullptr && !is_index(*x))) {
      outcome = kBadArgument;  // Or a mask of bytes, about which stock warns.
      return;
    }
    if (x != nullptr) {
      tensors.emplace_back(dim, x);
      const int64_t all = x->numel();
      const IntArrayRef sizes = is_mask ? IntArrayRef(all) : x->sizes();
      shape.resize(std::max(shape.size(), sizes.size()), 1);
      for (size_t d = 0; d < sizes.size(); ++d) shape[d] = std::max(shape[d], sizes.end()[-1 - d]);
      for (size_t d = dim; d < dim + own; ++d) dims |= only(d);
      if (all == 0) outcome = kEmpty;
    }
    dim += own;
  }
  if (tensors.empty()) outcome = kBadArgument;
  if (std::cmp_greater(std::popcount(dims), index::kMostIndices)) outcome = kLayout;
  for (const int64_t size : shape) {
    if (c10::mul_overflows(points, size, &points)) outcome = kBadArgument;
  }
}

// Where one mark stands for many elements that are not one row, a list of places is small, and
// quicker than a broadcast of the mask.
bool Brackets::needs_no_list(const Tensor& self) const {
  if (!is_one_mask()) return false;
  const auto& [first, mask] = tensors[0];
  const int64_t many = self.stride(-1) == 1 ? loop::kLanes : 2;
  if (!self.is_contiguous() && count_in(self.sizes(), ~dims) >= many) return false;
  return count_in(self.sizes(), only(first) - 1) <
         std::max(mask->numel() / loop::kLanes, int64_t{2});
}

Places::Chosen Brackets::indices(std::vector<Tensor>& lists) const {
  Places::Chosen chosen;
  for (auto [dim, x] : tensors) {
    if (is_index(*x)) {
      chosen.emplace_back(dim, to_read(*x));
      continue;
    }
    for (const Tensor& list : x->nonzero().unbind(1))
      chosen.emplace_back(dim++, to_read(lists.emplace_back(list)));
  }
  return chosen;
}

Places Brackets::places_of_mask(const Array& table, int64_t count) const {
  Places::Chosen chosen;
  for (int64_t d = 0; d < tensors[0].second->dim(); ++d)
    chosen.emplace_back(tensors[0].first + d, Array(nullptr, Type::kI64, {&count, 1}, kUnit));
  return {table, chosen, false};
}

MaskedTable::MaskedTable(const Array& whole, const Brackets& brackets,
                         IntArrayRef innermost_first) {
  const auto& [first, given] = brackets.tensors[0];
  const size_t rank = given->dim();
  const auto add = [&](size_t d, int64_t stride_of_mask) {
    sizes.push_back(whole.sizes[d]);
    strides_[0].push_back(whole.strides[d]);
    strides_[1].push_back(stride_of_mask);
  };
  for (const size_t d : std::views::reverse(innermost_first)) {
    if (d != first) add(d < first ? d : d + rank - 1, 0);
    for (size_t k = 0; k < rank && d == first; ++k) add(d + k, given->strides()[k]);
  }
  table = whole.viewed(sizes, strides_[0]);
  mask = to_read(*given).viewed(sizes, strides_[1]);
}

}  // namespace mylib::override
