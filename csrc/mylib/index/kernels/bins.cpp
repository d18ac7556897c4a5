// Histograms. Vectors find the bins of a batch of elements, which then are counted one by one.
#include "mylib/index/counters.h"
#include "mylib/index/index.h"
#include "mylib/map/kernels/batch.h"
#include "mylib/simd/masks.h"

namespace mylib::index {
namespace {

using map::kBatch;
using map::Piece;

// Counts a batch of bins, at once if they are all the same.
template <class Bin>
MYLIB_INLINE void count_batch(const char* bins, int64_t size, const Counters& counters) {
  using V = Vec<Bin>;
  constexpr int kUnrolled = 16;
  const auto bin = [&](int64_t i) MYLIB_LAMBDA { return load<Bin>(bins + (i * sizeof(Bin))); };
  if (size < kBatch) [[unlikely]] {
    for (int64_t i = 0; i < size; ++i) ++counters[0][bin(i)];
    return;
  }
  V differences{};
  for (int at = 0; at < kBatch; at += kLanesOf<V>)
    differences |= load<V>(bins + (at * sizeof(Bin))) ^ bin(0);
  if (!has_any_bit(differences)) {
    counters[0][bin(0)] += kBatch;
    return;
  }
#pragma GCC unroll 1
  for (int at = 0; at < kBatch; at += kUnrolled)
    unroll<kUnrolled>([&](int i) MYLIB_LAMBDA { ++counters[i % counters.size()][bin(at + i)]; });
}

struct Labels {
  using Types = TypeList<uint8_t, int32_t, int64_t>;

  template <class In>
  MYLIB_INLINE void count(const Piece& batch, const Counters& counters) const {
    count_batch<In>(batch.in[0], batch.count, counters);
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
    const V last_bin = splat<V>(bins - 1);
    const auto is_inside = (first <= x) & (x <= last);
    return is_inside ? (place < last_bin ? place : last_bin) : splat<V>(bins);
  }

  template <class In>
  MYLIB_INLINE void count(const Piece& batch, const Counters& counters) const {
    using V = map::OwnLanes<In>;
    alignas(V) std::array<int32_t, kBatch> found;
    for (int at = 0; at < kBatch; at += kLanesOf<V>) {
      const V place = place_of<In>(load_as<V, In>(batch.in[0] + (at * sizeof(In))));
      store(&found[at], __builtin_convertvector(place, Vec<int32_t, kLanesOf<V>>));
    }
    count_batch<int32_t>(reinterpret_cast<const char*>(found.data()), batch.count, counters);
  }
};

// The rule and the counters are copies, which no store can alias.
template <class In, class Rule>
void count_piece(const Rule rule, const Piece& piece, const Counters counters) {
  map::any_batch<In, 1>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
    rule.template count<In>(batch, counters);
    return false;
  });
}

template <class Rule>
void count_all(const Array& input, const Rule& rule, Type type, std::span<int64_t> counts) {
  count_pieces(input, type, counts, [&](const Piece& piece, Counters counters) {
    with_type(typename Rule::Types(), type,
              [&]<class In>() { count_piece<In>(rule, piece, counters); });
  });
}

void count_by_label(const Array& input, std::span<int64_t> counts) {
  const Type type = input.type;
  count_all(input, Labels(), is_among(Labels::Types(), type) ? type : Type::kI64, counts);
}

void count_by_value(const Array& input, double low, double high, std::span<int64_t> counts) {
  count_all(input, EvenBins{low, high, static_cast<double>(counts.size() - 1)}, input.type, counts);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(count_labels) = count_by_label;
MYLIB_DEFINE_PER_ISA(count_in_bins) = count_by_value;

}  // namespace mylib::index
