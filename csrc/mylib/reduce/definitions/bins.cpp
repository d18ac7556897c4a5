// Histograms. Vectors find the bins of a batch of elements, which then are counted one by one.
#include "mylib/reduce/kernels/tester.h"
#include "mylib/reduce/pieces.h"
#include "mylib/reduce/reduce.h"

namespace mylib::reduce {
namespace {

using Bins = Vec<int32_t>;

// The low halves of the 8-byte lanes in two vectors.
template <class V>
MYLIB_INLINE Bins low_words(V first, V second) {
  return even_lanes(as<Bins>(first), as<Bins>(second));
}

struct Labels {
  using Types = TypeList<uint8_t, int32_t, int64_t>;

  template <class In>
  MYLIB_INLINE Bins bins_at(const char* from) const {
    if constexpr (sizeof(In) == 8) {
      return low_words(load<Bins>(from), load<Bins>(from + kVectorBytes));
    } else {
      return load_as<Bins, In>(from);
    }
  }
};

// The formula and its roundings are torch's, so that a value on an edge goes where it does there.
struct EvenBins {
  using Types = FloatTypes;
  double low;
  double high;
  double bins;

  template <class In, class V>
  MYLIB_INLINE V place_of(V x) const {
    const V first = splat<V>(low);
    const V last = splat<V>(high);
    const V scaled = rounded_to<In>(rounded_to<In>(x - first) * rounded_to<In>(splat<V>(bins)));
    const V place = rounded_to<In>(scaled / rounded_to<In>(last - first));
    return (first <= x) & (x <= last) ? minimum_of(place, splat<V>(bins - 1)) : splat<V>(bins);
  }

  template <class V>
  static MYLIB_INLINE V minimum_of(V a, V b) {
    return a < b ? a : b;
  }

  template <class In>
  MYLIB_INLINE Bins bins_at(const char* from) const {
    using V = OwnLanes<In>;
    const auto whole = [&](const char* at) MYLIB_LAMBDA {
      return __builtin_convertvector(place_of<In>(load_as<V, In>(at)), Vec<int32_t, kLanesOf<V>>);
    };
    if constexpr (sizeof(In) == 8) {
      return as<Bins>(std::array{whole(from), whole(from + kVectorBytes)});
    } else {
      return whole(from);
    }
  }
};

template <class In, class Rule>
void count_piece(const Rule rule, const Piece& piece, Counters counters) {
  constexpr int kWidth = kLanesOf<Bins>;
  constexpr int kUnrolled = 8;
  static_assert(kWidth % (1 << kMostSpread) == 0);
  const Bins turns = iota<Bins>() & ((1 << counters.spread) - 1);
  any_batch<In, 1>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
    alignas(Bins) std::array<uint32_t, kBatch> slots;
    Bins first{};
    Bins differences{};
    unroll<kBatch / kWidth>([&](int64_t v) MYLIB_LAMBDA {
      const Bins bins = rule.template bins_at<In>(batch.in[0] + (v * kWidth * sizeof(In)));
      if (v == 0) first = splat<Bins>(bins[0]);
      differences |= bins ^ first;
      store(&slots[v * kWidth], (bins << counters.spread) | turns);
    });
    if (batch.count < kBatch) [[unlikely]] {
      for (int64_t i = 0; i < batch.count; ++i) ++counters.data[slots[i]];
    } else if (!has_any_bit(differences)) {
      counters.data[slots[0]] += kBatch;
    } else {
#pragma GCC unroll 1
      for (int at = 0; at < kBatch; at += kUnrolled)
        unroll<kUnrolled>([&](int i) MYLIB_LAMBDA { ++counters.data[slots[at + i]]; });
    }
    return false;
  });
}

template <class Rule>
void count(const Problem& problem, const Rule& rule, Type type, std::span<int64_t> counts) {
  count_pieces(problem, type, counts, [&](const Piece& piece, Counters counters) {
    with_type(typename Rule::Types(), type,
              [&]<class In>() { count_piece<In>(rule, piece, counters); });
  });
}

void count_by_label(const Problem& problem, std::span<int64_t> counts) {
  const Type type = problem.inputs[0].type;
  count(problem, Labels(), is_among(Labels::Types(), type) ? type : Type::kI64, counts);
}

void count_by_value(const Problem& problem, double low, double high, std::span<int64_t> counts) {
  count(problem, EvenBins{low, high, static_cast<double>(counts.size() - 1)},
        problem.inputs[0].type, counts);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(count_labels) = count_by_label;
MYLIB_DEFINE_PER_ISA(count_in_bins) = count_by_value;

}  // namespace mylib::reduce
