// How a program is put together. evaluator.cpp runs it.
#include "mylib/map/program.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "mylib/base/dim_set.h"
#include "mylib/copy/copy.h"
#include "mylib/map/kernels/steps.h"

namespace mylib::map {
namespace {

uint64_t bytes_as(Type to, const void* element, Type from) {
  uint64_t bytes = 0;
  const copy::View source{static_cast<char*>(const_cast<void*>(element)), from, {}};
  copy::to_buffer({reinterpret_cast<char*>(&bytes), to, 1}, source, {1, 1, 1});
  return bytes;
}

// This one, or a wider one that holds all its values.
Type type_with_kernel(const Definition& definition, Type type) {
  const auto has = [&](Type each) { return definition.kernels[index_of(each)] != nullptr; };
  if (has(type)) return type;
  if (is_half(type) && has(Type::kF32)) return Type::kF32;

  if (!is_floating(type) && type != Type::kU64 && has(Type::kI64)) return Type::kI64;
  throw std::invalid_argument("mylib: an elementwise function does not take this type");
}

}  // namespace

Program::Program(loop::Sizes sizes) : sizes_(sizes) {
  constexpr size_t kOfOneOperator = 8;
  arrays_.reserve(kOfOneOperator / 2);
  slots_.reserve(kOfOneOperator);
  steps_.reserve(kOfOneOperator);
}

Value Program::add_slot(Slot::Place place, Type type, uint64_t content) {
  slots_.push_back({place, type, 0, content});
  return {static_cast<uint32_t>(slots_.size() - 1), type};
}

size_t Program::add_array(const Array& array) {
  if (arrays_.size() == kMostArrays) throw std::length_error("mylib: too many arrays in a program");
  arrays_.push_back(array);
  return arrays_.size() - 1;
}

Value Program::add_step(Function function, Type result, std::span<const Value> arguments) {
  const Value value = add_slot(Slot::Place::kTemporary, result, 0);
  Step step{function, arguments[0].type, 0, {}, value.slot};
  for (const Value argument : arguments) {
    step.arguments.at(step.count++) = argument.slot;
    slots_[argument.slot].last_step = steps_.size();
  }
  slots_.back().last_step = steps_.size();
  steps_.push_back(step);
  return value;
}

Value Program::read(const Array& array) {
  if (count_in(array.sizes, ~DimSet{0}) > 1)
    return add_slot(Slot::Place::kInput, array.type, add_array(array));
  uint64_t bytes = 0;
  std::memcpy(&bytes, array.data, array.item_size);
  return add_slot(Slot::Place::kNumber, array.type, bytes);
}

Value Program::number(double value, Type type) {
  return add_slot(Slot::Place::kNumber, type, bytes_as(type, &value, Type::kF64));
}

Value Program::as(Value value, Type type) {
  if (value.type == type) return value;
  const Slot slot = slots_[value.slot];
  if (slot.place != Slot::Place::kNumber) return add_step(Function::kConvert, type, {&value, 1});
  return add_slot(slot.place, type, bytes_as(type, &slot.content, slot.type));
}

Value Program::apply(Function function, Type type, std::initializer_list<Value> arguments) {
  const Definition& definition = definition_of(function);
  if (arguments.size() != definition.arguments)
    throw std::invalid_argument("mylib: an elementwise function has other arguments");
  const Type own = type_with_kernel(definition, type);
  std::array<Value, kMostArguments> converted{};
  std::ranges::copy(arguments, converted.begin());
  for (Value& each :
       std::span(converted).first(function == Function::kWhere ? 2 : arguments.size()))
    each = as(as(each, type), own);
  const std::span all(converted.data(), arguments.size());
  return definition.gives_bools ? add_step(function, Type::kBool, all)
                                : as(add_step(function, own, all), type);
}

void Program::write(const Array& array, Value value) {
  // A step writes straight to the array, if that leaves the order of reads and writes as it is.
  const bool is_fresh = !steps_.empty() && steps_.back().result == value.slot &&
                        slots_[value.slot].place == Slot::Place::kTemporary;
  if (!is_fresh || value.type != array.type)
    value = add_step(Function::kConvert, array.type, {&value, 1});
  slots_[value.slot].content = add_array(array);
  slots_[value.slot].place = Slot::Place::kOutput;
}

}  // namespace mylib::map
