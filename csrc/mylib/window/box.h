// Pieces of arrays, which are moved into scratch memory and out of it.
#pragma once

#include <variant>
#include <vector>

#include "mylib/base/dim_set.h"
#include "mylib/loop/array.h"
#include "mylib/memory/room.h"
#include "mylib/window/kernels/kernels.h"

namespace mylib::window {

inline constexpr size_t kRank = 5;
using Shape = std::array<int64_t, kRank>;
using Order = std::array<size_t, kRank>;  // Of dimensions in memory, innermost first.
using Tile = std::array<Span, kRank>;

inline constexpr Order kPlanar{4, 3, 2, 1, 0};

Shape sizes_of(const Tile& tile);
inline int64_t count_of(const Shape& sizes) { return count_in(sizes, ~DimSet{0}); }

// An array that owns its lists.
struct Box {
  char* data = nullptr;
  Type type = Type::kF32;
  Shape sizes{};
  Shape strides{};  // In elements.

  // Dimensions of size 1 are put in after the first `kept`.
  static Box of(const Array& array, size_t kept = 0);
  static Box dense(char* data, Type type, const Shape& sizes, const Order& order);

  Array array() const { return {data, type, sizes, strides}; }
  Box part(const Tile& tile) const;
  int64_t bytes() const { return count_of(sizes) * size_of(type); }
  int64_t step(size_t dim) const { return strides[dim] * size_of(type); }
  Order order() const;
};

// On the calling thread. The source may be of another type.
void move(const Box& to, const Box& from);

// Memory that serves one tile after another. A vector may be read or written past the end of it.
class Buffer {
 public:
  explicit Buffer(memory::Room& room) : room_(room) {}

  // What it held is lost.
  Box dense(Type type, const Shape& sizes, const Order& order);
  void reserve(int64_t bytes);

 private:
  memory::Room& room_;
  char* data_ = nullptr;
  int64_t bytes_ = 0;
};

// Numbers in the type that a kernel takes: float64, float32 or int16.
class Weights {
 public:
  Weights() = default;
  Weights(std::span<const double> numbers, Type type);

  const void* data(int64_t first = 0) const {
    return std::visit([&](const auto& all) -> const void* { return all.data() + first; }, numbers_);
  }

 private:
  std::variant<std::vector<double>, std::vector<float>, std::vector<int16_t>> numbers_;
};

// The type that floating elements are computed in.
inline Type lanes_of(Type type) { return type == Type::kF64 ? type : Type::kF32; }

}  // namespace mylib::window
