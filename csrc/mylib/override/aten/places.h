// From torch's ways of indexing to the one that index/ takes.
#pragma once

#include "mylib/index/index.h"
#include "mylib/override/declaration.h"

namespace mylib::override {

inline bool is_index(const Tensor& x) { return x.dtype() == at::kLong || x.dtype() == at::kInt; }

// Whether it has a true bool whose byte is not 1, as Pillow's have. Stock makes those 1 as it moves
// them, and we would not.
bool has_odd_bools(const Tensor& x);

// A call as the floors see it, where `index` chooses in `dims` of the table, and so many items
// move.
Work indexing(const Floors& of, decltype(Work::classify) by, Work::Tensors table_index_items,
              DimSet dims, double items);
// Where the index has an entry for each slice of the table, or for each item.
Work by_slices(const Floors& of, const Tensor& table, int64_t dim, const Tensor& index,
               const Tensor* items = nullptr);
Work by_elements(const Floors& of, const Tensor& table, int64_t dim, const Tensor& index,
                 const Tensor* items = nullptr);

// The points at which items meet a table. It borrows the arrays' lists only while it is made.
class Places {
 public:
  using Chosen = c10::SmallVector<std::pair<size_t, Array>, index::kMostIndices>;

  // As in table[:, i, j]: indices broadcast together, each for one dimension, in ascending order.
  Places(const Array& table, const Chosen& indices, bool from_end);
  // As in gather(table, dim, index).
  Places(const Array& table, size_t dim, const Tensor& index);
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;

  at::DimVector sizes;
  size_t first = 0;  // The first of the dimensions that the indices make.

  index::Problem with(const Array& items) const {
    return {sizes, table_.viewed(sizes, strides_), items, indices_, from_end_};
  }

  // The dimensions of stock's result of table[...], innermost first, and its strides.
  at::DimVector stocks_order() const;
  at::DimVector stocks_strides() const;

 private:
  Array table_;
  at::DimVector strides_;
  size_t rank_ = 0;  // Of the indices together.
  std::array<std::array<at::DimVector, 2>, index::kMostIndices> lists_;
  c10::SmallVector<index::Index, index::kMostIndices> indices_;
  bool from_end_ = false;
};

// `take` and `put` see a table as one row, in the order of its dimensions. This is its stride.
std::optional<at::DimVector> stride_of_all(const Tensor& table);
Places flat_places(const Array& table, IntArrayRef stride, const Tensor& index);
// An index of at most one dimension, as `index_select` and `index_add` take it.
Places slice_places(const Array& table, int64_t dim, const Tensor& index);

// What is in the brackets of self[...].
struct Brackets {
  Brackets(const Tensor& self, const Subscripts& list);

  Outcome outcome = kTaken;
  c10::SmallVector<std::pair<size_t, const Tensor*>, index::kMostIndices> tensors;  // By dimension.
  DimSet dims = 0;
  int64_t points = 1;  // Of the indices together. A mask counts as if it were all true.

  bool is_one_mask() const { return tensors.size() == 1 && !is_index(*tensors[0].second); }
  bool needs_no_list(const Tensor& self) const;
  Work work(const Floors& of, const Tensor& self, const Tensor* values = nullptr) const {
    const auto in_slice = static_cast<double>(count_in(self.sizes(), ~dims));
    return indexing(of, loop::kind_of_slices, {&self, tensors[0].second, values}, dims,
                    in_slice * static_cast<double>(points));
  }

  // Masks become indices, which `lists` keeps.
  Places::Chosen indices(std::vector<Tensor>& lists) const;
  // For one mask: as if it had been made the indices of so many places, which are not to be read.
  Places places_of_mask(const Array& table, int64_t count) const;
};

// A table and its one mask, with their dimensions in some order of those of table[mask].
struct MaskedTable {
  MaskedTable(const Array& whole, const Brackets& brackets, IntArrayRef innermost_first);
  MaskedTable(const MaskedTable&) = delete;
  MaskedTable& operator=(const MaskedTable&) = delete;

  at::DimVector sizes;
  Array table;
  Array mask;

 private:
  std::array<at::DimVector, 2> strides_;
};

}  // namespace mylib::override
