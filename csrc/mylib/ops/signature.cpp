#include "mylib/ops/signature.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

namespace mylib::ops {

struct Signature::Field {
  std::string_view name;
  void (*read)(c10::IValue& value, Call& call);
  c10::IValue (*write)(const Call& call, const c10::Type& type);
};

namespace {

using c10::IValue;

template <class T>
void read(IValue& value, T& field) {
  field = std::move(value).to<T>();
}

void read(IValue& value, at::DimVector& field) {
  field = value.isInt() ? at::DimVector{value.toInt()} : value.toDimVector();
}

template <class T>
IValue write(const T& field, const c10::Type& /*type*/) {
  return field;
}

IValue write(const at::Tensor& field, const c10::Type& /*type*/) {
  return field.defined() ? IValue(field) : IValue();
}

c10::TypeKind kind_without_optional(const c10::Type& type) {
  const auto* optional = type.castRaw<c10::OptionalType>();
  return optional != nullptr ? optional->getElementType()->kind() : type.kind();
}

IValue write(const at::DimVector& field, const c10::Type& type) {
  if (type.kind() == c10::TypeKind::OptionalType && field.empty()) return {};
  const bool is_one = kind_without_optional(type) == c10::TypeKind::IntType;
  return is_one ? IValue(field[0]) : IValue(at::IntArrayRef(field));
}

bool is_real(const c10::Type& type) {
  const c10::TypeKind kind = kind_without_optional(type);
  return kind == c10::TypeKind::NumberType || kind == c10::TypeKind::FloatType;
}

template <auto Member>
constexpr Signature::Field field(std::string_view name) {
  return {name, [](IValue& value, Call& call) { read(value, call.*Member); },
          [](const Call& call, const c10::Type& type) { return write(call.*Member, type); }};
}

constexpr std::array kFields{
    field<&Call::self>("self"),          field<&Call::other>("other"),
    field<&Call::weight>("weight"),      field<&Call::per_sample>("mask"),
    field<&Call::per_sample>("lengths"), field<&Call::out>("out"),
    field<&Call::dims>("dim"),           field<&Call::dims>("dims"),
    field<&Call::keepdim>("keepdim"),    field<&Call::dtype>("dtype"),
    field<&Call::tensors>("tensors"),    field<&Call::self>("queries"),
    field<&Call::other>("corpus"),
};
// These are parameters, unless they are tensors.
constexpr std::array kTensorFields{field<&Call::other>("mean"), field<&Call::weight>("std")};

const Signature::Field* field_of(const c10::Argument& argument) {
  const auto in = [&](const auto& fields) {
    const auto* found = std::ranges::find(fields, argument.name(), &Signature::Field::name);
    return found == fields.end() ? nullptr : found;
  };
  const Signature::Field* found = in(kFields);
  const bool is_tensor = argument.type()->kind() == c10::TypeKind::TensorType;
  return found == nullptr && is_tensor ? in(kTensorFields) : found;
}

// The dispatcher takes None for a tensor, and any integer for an enumeration.
void check_type(const std::string& name, const c10::Argument& argument, const IValue& value) {
  const c10::Type& type = *argument.real_type();
  if (type.kind() == c10::TypeKind::TensorType) {
    TORCH_CHECK_TYPE(value.isTensor() && value.toTensor().defined(), name, ": ", argument.name(),
                     " must be a Tensor, got None");
  }
  if (!value.isInt()) return;
  const auto check_below = [&](auto end, const char* enumeration) {
    TORCH_CHECK_TYPE(0 <= value.toInt() && value.toInt() < static_cast<int64_t>(end), name, ": ",
                     argument.name(), " must be a ", enumeration, ", got ", value.toInt());
  };
  const c10::TypeKind kind = kind_without_optional(type);
  if (kind == c10::TypeKind::ScalarTypeType) check_below(at::ScalarType::Undefined, "torch.dtype");
  if (kind == c10::TypeKind::MemoryFormatType)
    check_below(at::MemoryFormat::NumOptions, "torch.memory_format");
}

// Traced graphs have the greatest double for an infinite order of a norm: see _tracing.py.
double real_value(const c10::Argument& argument, const IValue& value) {
  const double real = value.toScalar().toDouble();
  const bool is_infinite = std::abs(real) == std::numeric_limits<double>::max() &&
                           (argument.name() == "ord" || argument.name() == "p");
  return is_infinite ? std::copysign(HUGE_VAL, real) : real;
}

}  // namespace

Signature::Signature(const c10::FunctionSchema& schema) : schema_(schema) {
  for (const c10::Argument& argument : schema.arguments()) fields_.push_back(field_of(argument));
}

Call Signature::pop(torch::jit::Stack& stack) const {
  Call call;
  for (size_t i = 0; i < fields_.size(); ++i) {
    IValue& value = torch::jit::peek(stack, i, fields_.size());
    const c10::Argument& argument = schema_.arguments()[i];
    check_type(schema_.name(), argument, value);
    if (value.isNone()) continue;
    if (fields_[i] != nullptr) {
      fields_[i]->read(value, call);
      continue;
    }
    TORCH_CHECK(!value.isComplexDouble(), schema_.name(), ": ", argument.name(),
                " must be a real number, got ", value);
    if (is_real(*argument.type())) value = real_value(argument, value);
    call.parameters.push_back({argument.name(), std::move(value)});
  }
  torch::jit::drop(stack, fields_.size());
  return call;
}

torch::jit::Stack Signature::box(const Call& call) const {
  torch::jit::Stack stack;
  stack.reserve(fields_.size());
  for (size_t i = 0; i < fields_.size(); ++i) {
    const c10::Argument& argument = schema_.arguments()[i];
    if (fields_[i] != nullptr) {
      stack.push_back(fields_[i]->write(call, *argument.type()));
    } else {
      const IValue* given = call.find(argument.name());
      stack.push_back(given != nullptr ? *given : argument.default_value().value_or(IValue()));
    }
  }
  return stack;
}

Results to_results(const torch::jit::Stack& stack) {
  Results results;
  for (const IValue& value : stack) results.push_back(value.toTensor());
  return results;
}

void push_results(torch::jit::Stack& stack, Results results) {
  for (at::Tensor& result : results) stack.emplace_back(std::move(result));
}

}  // namespace mylib::ops
