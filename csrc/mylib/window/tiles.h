// Cutting a result into tiles, each of which is computed in cache.
#pragma once

#include <optional>

#include "mylib/base/function_ref.h"
#include "mylib/parallel/runtime.h"
#include "mylib/window/box.h"

namespace mylib::window {

// About how a result and its input are related. A wrong guess costs only time.
struct Tiling {
  Shape outputs;
  Shape inputs;
  Shape halos{};  // The inputs that neighbouring tiles share.
  Order order;    // Of the result.
  int64_t item_size;
  detail::Work work;
  bool looks_ahead = false;  // Two tiles of the arrays themselves should then fit L2 as well.
  // The dimensions whose elements become the lanes of vectors, where rows are turned on their side.
  DimSet turned = 0;
  DimSet whole = 0;  // Those that are never cut.

  int64_t inputs_for(size_t dim, int64_t extent) const;
};

class Tiles {
 public:
  // The bytes of scratch memory for a tile of so many results and inputs.
  using Footprint = detail::FunctionRef<int64_t(const Shape& outputs, const Shape& inputs)>;

  // Empty if even one result takes too much.
  static std::optional<Tiles> cut(const Tiling& tiling, Footprint footprint);

  // Calls the body in parallel, with ranges of tiles.
  void share(detail::FunctionRef<void(int64_t begin, int64_t end)> body) const;
  Tile operator[](int64_t index) const;

 private:
  explicit Tiles(const Tiling& tiling) : tiling_(tiling) {}

  Tiling tiling_;
  Shape cuts_{1, 1, 1, 1, 1};
};

}  // namespace mylib::window
