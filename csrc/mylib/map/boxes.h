#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/copy/copy.h"
#include "mylib/map/kernels/piece.h"
#include "mylib/map/map.h"

namespace mylib::map {

// Cuts a problem into boxes of its three innermost dimensions. A box is one piece, or one for each
// of its rows if those are long and can be read where they lie.
class Boxes {
 public:
  using Body = detail::FunctionRef<bool(const Piece&)>;

  // The pieces have inputs of one type, and an output of the other.
  Boxes(const Problem& problem, Type read_as, Type written_as);

  int64_t count = 1;
  int64_t elements = 1;  // In a whole one.
  // Unless there is an output, expanded dimensions are left out. Each box then stands for so many.
  int64_t repeats = 1;

  bool is_staged() const { return !in_place_; }

  // Calls `body` for the pieces of some boxes until it returns true, and returns whether it did.
  bool visit(int64_t first, int64_t last, Body body) const;

 private:
  // Two inputs, a mask and the output.
  template <class T>
  using PerArray = std::array<T, 4>;
  static constexpr size_t kMask = 2;
  static constexpr size_t kOutput = 3;

  // An array's buffer, and the box that is in it. That of a broadcast input often stays the same.
  struct Stage {
    char* buffer = nullptr;
    const char* from = nullptr;
    copy::Extent extent{};
  };

  void arrange_dims();
  void choose_extent();
  bool is_dense(size_t k, size_t rank) const;
  bool row_by_row(const PerArray<copy::View>& views, const copy::Extent& extent, Body body) const;
  bool staged(const PerArray<copy::View>& views, const copy::Extent& extent,
              PerArray<Stage>& stages, Body body) const;

  PerArray<Type> types_;  // In a piece.
  PerArray<const Array*> arrays_;
  loop::Dims<4> dims_;
  bool in_place_ = false;
  copy::Extent extent_{};
  std::array<int64_t, 3> cuts_{};
};

}  // namespace mylib::map
