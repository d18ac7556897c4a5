// Compiles the description of a function into its kernels. A description derives from Description,
// and has apply(x...) for packs of vectors. A comparison returns its mask.
//
// It may also have a shorter usual(x...) with the same bits, for the lanes where is_usual(x...).
#pragma once

#include "mylib/map/kernels/batch.h"
#include "mylib/map/kernels/steps.h"
#include "mylib/simd/pack.h"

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

// The lanes on which a function of T's works.
template <class T>
using Group = Pack<OwnLanes<T>, kHasFma ? std::min(4, kBatch / kLanesOf<OwnLanes<T>>) : 1>;

template <class D, class T>
void run_step(const Operands& operands) {
  using V = OwnLanes<T>;
  using Out = std::conditional_t<D::kGivesBools, bool, T>;
  // Masks go by as many as make a vector of bools.
  constexpr size_t kParts = D::kGivesBools ? sizeof(LaneOf<V>) : kPartsOf<Group<T>>;
  constexpr int64_t kBytes = kLanesOf<V> * sizeof(T);

  const auto function = [](auto... x) MYLIB_LAMBDA {
    if constexpr (requires { &D::template usual<Pack<V, kParts>>; }) {
      if (!has_any_bit(~D::is_usual(x...))) return D::usual(x...);
    }
    return D::apply(x...);
  };
  const auto run_group = [&](const auto& in, int64_t at, char* out) MYLIB_LAMBDA {
    const auto argument = [&](int k) MYLIB_LAMBDA {
      return pack_of<kParts>([&](int64_t v)
                                 MYLIB_LAMBDA { return load_as<V, T>(in[k] + at + (v * kBytes)); });
    };
    const auto results = with_inputs<D::kArguments>(argument, function).parts;
    if constexpr (D::kGivesBools) {
      store(out, as_bools<decltype(V() == V())>(results));
    } else {
      unroll<kParts>([&](int64_t v) MYLIB_LAMBDA { store_as<T>(out + (v * kBytes), results[v]); });
    }
  };
  for_each_batch<T, Out, std::min(D::kArguments, 2)>(
      operands, [&](const auto& in, char* out) MYLIB_LAMBDA {
#pragma GCC unroll 1
        for (int64_t first = 0; first < kBatch; first += kParts * kLanesOf<V>)
          run_group(in, first * sizeof(T), out + (first * sizeof(Out)));
      });
}

template <class D, class... T>
constexpr Definition define(TypeList<T...> /*types*/) {
  Definition definition{D::kArguments, D::kGivesBools, D::kCost};
  ((definition.kernels[index_of(type_of<T>())] = run_step<D, T>), ...);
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
