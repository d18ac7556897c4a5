#include "mylib/ops/signature.h"

#include <algorithm>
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

void read(IValue& value, double& field) { field = value.toScalar().toDouble(); }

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

IValue write(const at::DimVector& field, const c10::Type& type) {
  const auto* optional = type.castRaw<c10::OptionalType>();
  if (optional != nullptr && field.empty()) return {};
  const c10::Type& plain = optional != nullptr ? *optional->getElementType() : type;
  return plain.kind() == c10::TypeKind::IntType ? IValue(field[0]) : IValue(at::IntArrayRef(field));
}

template <auto Member>
constexpr Signature::Field field(std::string_view name) {
  return {name, [](IValue& value, Call& call) { read(value, call.*Member); },
          [](const Call& call, const c10::Type& type) { return write(call.*Member, type); }};
}

constexpr std::array kFields{
    field<&Call::self>("self"),
    field<&Call::other>("other"),
    field<&Call::weight>("weight"),
    field<&Call::per_sample>("mask"),
    field<&Call::per_sample>("lengths"),
    field<&Call::out>("out"),
    field<&Call::dims>("dim"),
    field<&Call::dims>("dims"),
    field<&Call::keepdim>("keepdim"),
    field<&Call::ord>("ord"),
    field<&Call::ord>("p"),
    field<&Call::eps>("eps"),
    field<&Call::correction>("correction"),
    field<&Call::seq_dim>("seq_dim"),
    field<&Call::batch_dim>("batch_dim"),
    field<&Call::mean>("mean"),
    field<&Call::std>("std"),
    field<&Call::dtype>("dtype"),
    field<&Call::memory_format>("memory_format"),
};

}  // namespace

Signature::Signature(const c10::FunctionSchema& schema) : schema_(schema) {
  for (const c10::Argument& argument : schema.arguments()) {
    const auto* found = std::ranges::find(kFields, argument.name(), &Field::name);
    TORCH_INTERNAL_ASSERT(found != kFields.end(), "Call has no field for ", argument.name());
    fields_.push_back(found);
  }
}

Call Signature::pop(torch::jit::Stack& stack) const {
  Call call;
  for (size_t i = 0; i < fields_.size(); ++i) {
    IValue& value = torch::jit::peek(stack, i, fields_.size());
    TORCH_CHECK(!value.isComplexDouble(), schema_.name(), ": ", fields_[i]->name,
                " must be a real number, got ", value);
    if (!value.isNone()) fields_[i]->read(value, call);
  }
  torch::jit::drop(stack, fields_.size());
  return call;
}

torch::jit::Stack Signature::box(const Call& call) const {
  torch::jit::Stack stack;
  stack.reserve(fields_.size());
  for (size_t i = 0; i < fields_.size(); ++i) {
    stack.push_back(fields_[i]->write(call, *schema_.arguments()[i].type()));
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
