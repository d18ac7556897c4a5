#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/copy/copy.h"
#include "mylib/map/program.h"

namespace mylib::map {

enum class Role : uint8_t {
  kRead,
  kReadOrRepeated,  // If it is constant in each piece, a piece has only that one element of it.
  kWritten
};

// An array, which may be absent, and the type that it has in a piece.
struct Operand {
  const Array* array;
  Type type;
  Role role;
};

// Cuts arrays into boxes of their three innermost dimensions. A box is one dense piece, or one for
// each of its rows if those are long and can be read where they lie.
class Boxes {
 public:
  using Starts = std::span<char* const>;  // Of a piece, in each operand.
  using Body = detail::FunctionRef<bool(Starts, int64_t count)>;

  // A higher cost of an element gives smaller boxes, so that threads can share fewer elements.
  Boxes(loop::Sizes sizes, std::span<const Operand> operands, double cost = 1);

  int64_t count = 1;
  int64_t elements = 1;  // In a whole one.
  // Unless there is an output, expanded dimensions are left out. Each box then stands for so many.
  int64_t repeats = 1;

  bool is_staged() const { return !in_place_; }
  // Whether a piece has one element of operand k, which stands for all.
  bool is_constant(size_t k) const;

  // Calls `body` for the pieces of some boxes until it returns true, and returns whether it did.
  bool visit(int64_t first, int64_t last, Body body) const;

 private:
  template <class T>
  using PerArray = std::array<T, kMostArrays>;

  // An array's buffer, and the box that is in it. That of a broadcast input often stays the same.
  struct Stage {
    char* buffer;
    int64_t channels;  // It also serves the operands that follow, up to so many in all.
    const char* from;
    copy::Extent extent;
  };

  void arrange_dims();
  void choose_extent(double cost);
  bool needs_no_stage(size_t k, size_t rank) const;
  int64_t channels_from(size_t k) const;
  bool row_by_row(const PerArray<copy::View>& views, const copy::Extent& extent, Body body) const;
  bool staged(const PerArray<copy::View>& views, const copy::Extent& extent,
              PerArray<Stage>& stages, Body body) const;

  size_t arrays_;
  PerArray<Operand> operands_;
  loop::Dims<kMostArrays> dims_;
  bool in_place_ = false;
  copy::Extent extent_{};
  std::array<int64_t, 3> cuts_{};
};

}  // namespace mylib::map
