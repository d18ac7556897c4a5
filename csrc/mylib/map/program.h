// A list of steps over arrays of any layouts and types, which all run in one pass.
#pragma once

#include <vector>

#include "mylib/loop/array.h"
#include "mylib/map/functions.h"

namespace mylib::map {

// The most arrays of several elements that a program reads and writes.
inline constexpr size_t kMostArrays = 16;
inline constexpr size_t kMostArguments = 4;

// For `mask * x + 1` in float32:
//
//   Program p(x.sizes);
//   const Value product = p.apply(kMultiply, kF32, {p.read(mask), p.read(x)});
//   p.write(out, p.apply(kAdd, kF32, {product, p.number(1, kF32)}));
//   p.run();
class Program {
 public:
  // An element of some type at each position.
  struct Value {
    uint32_t slot;
    Type type;
  };

  // The arrays broadcast to these sizes, which those that are written have in full. None is 0.
  explicit Program(loop::Sizes sizes);

  Value read(const Array& array);
  Value number(double value, Type type);
  // Converts as copy::copy_as does.
  Value as(Value value, Type type);
  // Converts the arguments to `type`, and rounds the result to that. A half type works in float32.
  Value apply(Function function, Type type, std::initializer_list<Value> arguments);
  // The array may also be one that is read, if no later step needs what was in it.
  void write(const Array& array, Value value);

  void run() const;

 private:
  friend class Evaluator;

  // Where a value is kept.
  struct Slot {
    enum class Place : uint8_t { kInput, kOutput, kNumber, kTemporary };
    Place place;
    Type type;
    uint32_t last_step = 0;  // That makes or needs it.
    uint64_t content = 0;    // The bytes of a number, or the index of an array.
  };

  struct Step {
    Function function;
    Type type;  // Of its arguments.
    uint32_t count;
    std::array<uint32_t, kMostArguments> arguments;
    uint32_t result;
  };

  Value add_slot(Slot::Place place, Type type, uint64_t content);
  Value add_step(Function function, Type result, std::span<const Value> arguments);
  size_t add_array(const Array& array);

  loop::Sizes sizes_;
  std::vector<Array> arrays_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
};

using Value = Program::Value;

}  // namespace mylib::map
