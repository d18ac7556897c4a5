// The rows of a problem: where they lie, how they group into bands, and how to read them densely.
#pragma once

#include <algorithm>
#include <array>

#include "mylib/loop/plan.h"
#include "mylib/order/order.h"
#include "mylib/parallel/range.h"

namespace mylib::order {

// Rows that are read together: a box in two of the dimensions that are kept.
struct Band {
  int64_t from = 0;  // Of its first row in the input, in bytes.
  int64_t to = 0;    // Of that row's first result, in elements.
  int64_t width = 1;
  int64_t height = 1;

  int64_t rows() const { return width * height; }
};

// Between staged rows, in elements. An odd number of cache lines spreads them over all of L1.
int64_t staged_pitch(int64_t elements, Type type);

class Rows {
 public:
  // Without indices, the elements of a row come in whatever order is quickest.
  Rows(const Problem& problem, bool indexed);
  explicit Rows(const Problem& problem) : Rows(problem, problem.indices.present()) {}

  const char* data;
  Type type;
  int64_t length;  // Of a row.
  int64_t count;   // Of rows.

  // Whether each row can be read where it lies.
  bool are_dense() const;
  // Whether each is one element, expanded.
  bool are_constant() const { return along_[1].size == 1 && stride() == 0; }
  // How many rows are worth reading together, because they share cache lines. 1 unless the rows are
  // columns.
  int64_t side_by_side() const;

  // Makes bands of up to so many rows.
  void group(int64_t most);
  // The same for rows that are staged whole: enough of them to repay the planning of a copy, and
  // all that are worth reading together, as far as they stay in L2.
  void group_to_stage(int64_t bytes_of_a_row) {
    group(std::max(std::min(side_by_side(), kMostStagedBytes / bytes_of_a_row),
                   kLeastStaged / length));
  }
  static constexpr int64_t kMostStagedBytes = int64_t{512} << 10;
  static constexpr int64_t kLeastStaged = 4096;  // Elements.
  int64_t band_rows() const { return extent_[0] * extent_[1]; }
  Band band(int64_t index) const;
  Band row_of(const Band& band, int64_t row) const;

  // Calls f(row, from, to) with the offsets of each row of a band.
  template <class F>
  void for_each_row(const Band& band, const F& f) const {
    const loop::Offsets<2> across = kept_[0].stride;
    for (int64_t j = 0, row = 0; j < band.height; ++j) {
      int64_t from = band.from + (j * kept_[1].stride[0]);
      int64_t to = band.to + (j * kept_[1].stride[1]);
      for (int64_t i = 0; i < band.width; ++i, from += across[0], to += across[1])
        f(row++, from, to);
    }
  }

  // What those offsets gain along the width of a band, and along its height.
  std::array<loop::Offsets<2>, 2> steps() const { return {kept_[0].stride, kept_[1].stride}; }
  // Between the elements of a row of one dimension, in bytes.
  int64_t stride() const { return along_[0].stride[0]; }
  // From the start of a row to one of its elements, in bytes.
  int64_t offset_of(int64_t index) const {
    return along_[1].size == 1 ? index * stride() : loop::locate(along_, 0, index)[0];
  }

  // Calls body(first, last) for ranges of bands, in parallel. If the rows can be split, a few large
  // bands stay on the calling thread, and leave the others to for_each_part.
  void share(bool splits, detail::FunctionRef<void(int64_t, int64_t)> body) const;
  // Into how many parts threads should split the rows of a band, here and now.
  int64_t count_parts(const Band& band) const;

  // Reading takes a buffer of buffer_size(rows, elements of each) bytes. The body gets some of the
  // elements of one row, and the index of the first.
  int64_t buffer_size(int64_t rows, int64_t elements) const;
  using Piece = detail::FunctionRef<void(int64_t row, const char* elements, Range indices)>;
  void read(const Band& band, Range indices, char* buffer, Piece body) const;
  // The same in pieces of up to kLongestPiece, for as long as `more` says so.
  static constexpr int64_t kLongestPiece = 4096;
  void scan(const Band& band, Range indices, Piece body, detail::FunctionRef<bool()> more) const;
  void scan(const Band& band, Range indices, Piece body) const {
    scan(band, indices, body, [] { return true; });
  }

  // The other way round: calls body(index, elements) with that element of every row. The buffer
  // holds a whole band.
  void read_across(const Band& band, char* buffer,
                   detail::FunctionRef<void(int64_t, const char*)> body) const;

 private:
  // The steps are those between the elements of a row in `to`, and between rows.
  void stage(const Band& band, Range indices, char* to, int64_t element_step,
             int64_t row_step) const;

  loop::Dims<1> along_;  // At least two, as for `kept_`.
  loop::Dims<2> kept_;   // With the strides of the input and of the results.
  std::array<int64_t, 2> extent_{1, 1};
  std::array<int64_t, 2> cuts_{};
  int64_t bands_ = 0;
};

}  // namespace mylib::order
