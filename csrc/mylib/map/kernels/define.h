// Compiles the description of a function into its kernels. A description derives from Description,
// and has apply(x...) for vectors. A comparison returns its mask.
//
// It may also have a shorter usual(x...) with the same bits, for the lanes where is_usual(x...).
#pragma once

#include "mylib/map/kernels/batch.h"
#include "mylib/map/kernels/steps.h"
#include "mylib/simd/masks.h"

namespace mylib::map {
inline namespace MYLIB_ISA {

template <int Arguments, int Cost, class TypesOfKernels = WideTypes>
struct Description {
  static constexpr int kArguments = Arguments;
  static constexpr int kCost = Cost;
  static constexpr bool kGivesBools = false;
  using Types = TypesOfKernels;
};

// Calls f(in, out) for each batch. The first `Streams` arguments are prefetched.
template <class In, class Out, int Streams>
MYLIB_INLINE void for_each_batch(const Operands& operands, auto f) {
  auto [in, advance, out, batches, ahead] = operands;
  for (; batches > 0; --batches, out += kBatch * sizeof(Out)) {
    for (int k = 0; k < Streams; ++k) prefetch<kBatch * sizeof(In)>(in[k], ahead);
    f(in, out);
#pragma GCC unroll 4
    for (size_t k = 0; k < kMostArguments; ++k) in[k] += advance[k];
  }
}

template <class D, class T>
class Stepper {
  using V = OwnLanes<T>;
  using Out = std::conditional_t<D::kGivesBools, bool, T>;
  using Pointers = decltype(Operands::in);
  // A core cannot see past one long chain of operations to the next, so those of several vectors
  // take turns. Masks go by as many as make a vector of bools.
  static constexpr int kGroup = D::kGivesBools ? sizeof(LaneOf<V>)
                                : kHasFma      ? std::min(4, kBatch / kLanesOf<V>)
                                               : 1;
  static constexpr int64_t kBytes = kLanesOf<V> * sizeof(T);

  // f of the arguments, for each vector of a group.
  static MYLIB_INLINE auto each(const Pointers& in, int64_t first, auto f) {
    const auto of = [&](int v) MYLIB_LAMBDA {
      return with_inputs<D::kArguments>(
          [&](int k)
              MYLIB_LAMBDA { return load_as<V, T>(in[k] + (first * sizeof(T)) + (v * kBytes)); },
          f);
    };
    std::array<decltype(of(0)), kGroup> results;
    unroll<kGroup>([&](int v) MYLIB_LAMBDA { results[v] = of(v); });
    return results;
  }

  static MYLIB_INLINE void put(char* out, const auto& results) {
    if constexpr (D::kGivesBools) {
      store(out, as_bools<decltype(V() == V())>(results));
    } else {
      unroll<kGroup>([&](int v) MYLIB_LAMBDA { store_as<T>(out + (v * kBytes), results[v]); });
    }
  }

  static MYLIB_INLINE void run_group(const Pointers& in, int64_t first, char* out) {
    if constexpr (requires { &D::template usual<V>; }) {
      auto usual = each(in, first, [](auto... x) MYLIB_LAMBDA { return D::is_usual(x...); });
      unroll<kGroup - 1>([&](int v) MYLIB_LAMBDA { usual[0] &= usual[v + 1]; });
      if (!has_any_bit(~usual[0]))
        return put(out, each(in, first, [](auto... x) MYLIB_LAMBDA { return D::usual(x...); }));
    }
    put(out, each(in, first, [](auto... x) MYLIB_LAMBDA { return D::apply(x...); }));
  }

 public:
  static void run(const Operands& operands) {
    for_each_batch<T, Out, std::min(D::kArguments, 2)>(
        operands, [](const Pointers& in, char* out) MYLIB_LAMBDA {
#pragma GCC unroll 1
          for (int64_t first = 0; first < kBatch; first += kGroup * kLanesOf<V>)
            run_group(in, first, out + (first * sizeof(Out)));
        });
  }
};

template <class D, class... T>
constexpr Definition define(TypeList<T...> /*types*/) {
  Definition definition{D::kArguments, D::kGivesBools, D::kCost};
  ((definition.kernels[index_of(type_of<T>())] = Stepper<D, T>::run), ...);
  return definition;
}

// Those of the functions for which Of<function> is a description.
template <template <Function> class Of>
constexpr Definitions define_all() {
  const auto one = []<class D>() {
    if constexpr (requires { D::kArguments; }) {
      return define<D>(typename D::Types());
    } else {
      return Definition();
    }
  };
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return Definitions{one.template operator()<Of<static_cast<Function>(I)>>()...};
  }(std::make_index_sequence<std::tuple_size_v<Definitions>>());
}

}  // namespace MYLIB_ISA
}  // namespace mylib::map
