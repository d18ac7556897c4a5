// What a takeover is declared with. CONTRIBUTING.md walks through one.
//
// A declaration is a struct. Its functions get the arguments of ATen's functional overload:
//   kTraits          what is true of all its calls;
//   work(args...)    describes a call on plain tensors to the floors, or says why it is not ours;
//   run(call, ...)   fills the results, and may still return a reason to hand the call on.
#pragma once

#include <ATen/CPUFunctions.h>
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/CompositeImplicitAutogradFunctions.h>
#include <ATen/ExpandUtils.h>
#include <ATen/NativeFunctions.h>
#include <ATen/Operators.h>

#include "mylib/override/stand_in.h"

namespace mylib::override {

// ATen's overloads and their structured classes, and stock's kernels by their key.
namespace op = at::_ops;
using namespace at::meta;
namespace cpu = at::cpu;
namespace below = at::compositeexplicitautograd;
namespace above = at::compositeimplicitautograd;
using enum Dtypes;
using enum Promise;
using ops::to_read;
using ops::to_write;

using MaybeTensor = std::optional<Tensor>;
using Subscripts = c10::List<MaybeTensor>;

// Null for an argument that is no tensor.
inline const Tensor* as_input(const Tensor& x) { return &x; }
inline const Tensor* as_input(const auto& /*other*/) { return nullptr; }
inline const Tensor* as_input(const MaybeTensor& x) { return x && x->defined() ? &*x : nullptr; }
inline const Tensor* as_input(const Subscripts& list, size_t i) {
  const c10::IValue& entry = list.begin()[static_cast<ptrdiff_t>(i)].get();
  return entry.isTensor() && entry.toTensor().defined() ? &entry.toTensor() : nullptr;
}

// Calls `visit` with each tensor that an argument has.
template <class T>
void for_each_input(const T& argument, const auto& visit) {
  if constexpr (std::is_same_v<T, Subscripts>) {
    for (size_t i = 0; i < argument.size(); ++i) {
      if (const Tensor* x = as_input(argument, i)) visit(*x);
    }
  } else if constexpr (std::is_same_v<T, at::ITensorListRef>) {
    for (const Tensor& x : argument) visit(x);
  } else if (const Tensor* x = as_input(argument)) {
    visit(*x);
  }
}

inline bool are_plain(const auto&... arguments) {
  bool all = true;
  (for_each_input(arguments, [&](const Tensor& x) { all = all && ops::is_plain(x); }), ...);
  return all;
}

// Takes over ATen's overload `Op` with declaration D. It is given stock's kernel for that, and for
// each further form that D is to serve: in place, and with `out`.
//
// `Meta` is ATen's structured class for the operator, if there is one. It checks the arguments and
// makes the results before `run`, which otherwise has to do both.
template <class D, class Op, class Meta = void, class = Op::schema>
class TakeOver;

template <class D, class Op, class Meta, class Result, class First, class... Rest>
class TakeOver<D, Op, Meta, Result(First, Rest...)> {
  static constexpr bool kHasTwo = std::is_same_v<Result, std::tuple<Tensor, Tensor>>;
  static constexpr bool kHasThree = std::is_same_v<Result, std::tuple<Tensor, Tensor, Tensor>>;
  static constexpr int kResults = 1 + (kHasTwo ? 1 : 0) + (kHasThree ? 2 : 0);
  using Own = Result (*)(First, Rest...);
  using InPlace = Tensor& (*)(Tensor&, Rest...);
  using Out = std::conditional_t<kHasTwo,
                                 std::tuple<Tensor&, Tensor&> (*)(First, Rest..., Tensor&, Tensor&),
                                 Tensor& (*)(First, Rest..., Tensor&)>;

 public:
  explicit TakeOver(Own stock) {
    stand_in(name(), D::kTraits.key, D::kTraits, stock, kConcerns, attempt<First>);
  }
  TakeOver(Own stock, Out out, c10::DispatchKey key_of_out = kCpu) : TakeOver(stock) {
    const auto into = [](Attempt& call, First first, Rest... rest, auto&... outs) {
      call.results = {outs...};
      return are_plain(outs...) ? attempt<First>(call, first, std::move(rest)...) : kNotPlain;
    };
    stand_in(out_form_of(name()), key_of_out, D::kTraits, out, kConcerns, into);
  }
  TakeOver(Own stock, InPlace in_place, Out out) : TakeOver(stock, out) {
    stand_in(in_place_form_of(name()), kCpu, D::kTraits, in_place, kConcerns, attempt<Tensor&>);
  }

 private:
  static std::string name() {
    return c10::toString(c10::OperatorName(Op::name, Op::overload_name));
  }

  // Most calls of a common operator end here, so this runs before anything is built for them.
  static constexpr auto kConcerns = [](Level level, auto& self, const std::decay_t<Rest>&... rest,
                                       auto&... /*outs*/) {
    if (!D::kTraits.is_common || !are_plain(self, rest...)) return !D::kTraits.is_common;
    const Work work = D::work(self, rest...);
    return work.outcome != kNoConcern && (level == Level::kAlways || !work.is_small());
  };

  template <class Self>
  static Outcome attempt(Attempt& call, Self self, Rest... rest) {
    const Work work = are_plain(self, rest...) ? D::work(self, rest...) : kNotPlain;
    if (work.outcome != kTaken) return work.outcome;
    c10::SmallVector<const Tensor*, 8> inputs;
    const auto note = [&]<class Declared>(const auto& argument) {
      if constexpr (std::is_same_v<Declared, Tensor&>) {
        call.results[0] = argument;
      } else {
        for_each_input(argument, [&](const Tensor& x) { inputs.push_back(&x); });
      }
    };
    note.template operator()<Self>(self);
    (note.template operator()<Rest>(rest), ...);
    return call.carry_out(work, inputs, kResults, [&] { return run(call, self, rest...); });
  }

  static Outcome run(Attempt& call, const std::decay_t<First>& self, const Rest&... rest) {
    if constexpr (!std::is_void_v<Meta>) ops::Shaper<Meta>(call).meta(self, ops::for_meta(rest)...);
    return D::run(call, self, rest...);
  }
};

}  // namespace mylib::override
