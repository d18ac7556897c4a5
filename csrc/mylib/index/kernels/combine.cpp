// Adds rows to the rows that a list names, or keeps their extremes.
#include "mylib/index/kernels/pairs.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"

namespace mylib::index {
namespace {

// One element. A float goes in a vector, or the compiler would give its comparisons a branch each.
template <class T>
using One = Vec<T, std::is_integral_v<T> ? 1 : detail::kNarrowestVector / sizeof(T)>;

// Combines a row in vectors of N lanes, and what is left in ever narrower ones. A result is always
// read as it was written, so that the next row for its place gets it straight from the store.
template <class To, class From, int N = kLanesOf<Vec<To>>>
MYLIB_INLINE void combine_row(char* to, const char* from, int64_t width, auto rule) {
  using V = Vec<To, N>;
  const auto step = [&]() MYLIB_LAMBDA {
    V items{};
    if constexpr (N == kLanesOf<Vec<To>> || std::is_same_v<To, From>) {
      items = load_as<V, From>(from);
    } else {
      unroll<N>([&](int i) MYLIB_LAMBDA { items[i] = load<From>(from + (i * sizeof(From))); });
    }
    store(to, rule(load<V>(to), items));
    to += sizeof(V);
    from += N * sizeof(From);
  };
  if constexpr (N == 1) {
    if (width % 2 != 0) store(to, rule(One<To>{load<To>(to)}, One<To>{load<From>(from)})[0]);
  } else {
    if constexpr (N == kLanesOf<Vec<To>>) {
      for (int64_t left = width; left >= N; left -= N) step();
    } else if ((width & N) != 0) {
      step();
    }
    combine_row<To, From, N / 2>(to, from, width, rule);
  }
}

// Whether most indices seem to repeat many times in a row, as those of sorted segments do.
bool has_long_runs(const Pairs& pairs) {
  constexpr int64_t kRun = 8;
  constexpr int64_t kProbes = 8;
  const int64_t step = pairs.count / kProbes;
  int64_t equal = 0;
  for (int64_t k = 0; k < kProbes && step > kRun; ++k)
    equal += pairs.table.indices[k * step] == pairs.table.indices[(k * step) + kRun] ? 1 : 0;
  return equal >= kProbes * 3 / 4;
}

// Keeps a place in registers for as long as the index stays. Through memory, each item would wait
// for the store of the one before.
template <class To, class From, int Width>
bool combine_runs(const Pairs& pairs, auto rule) {
  const Pairs all = pairs;  // A copy, which no store can alias.
  for (int64_t i = 0; i < all.count;) {
    const int64_t index = all.table.indices[i];
    const bool in_range = with_row(all.table, index, [&](char* row) MYLIB_LAMBDA {
      One<To> kept[Width];
      unroll<Width>([&](int k)
                        MYLIB_LAMBDA { kept[k] = One<To>{load<To>(row + (k * sizeof(To)))}; });
      do {
        const char* item = all.items.data + (i * all.items.step);
        unroll<Width>([&](int k) MYLIB_LAMBDA {
          kept[k] = rule(kept[k], One<To>{load<From>(item + (k * sizeof(From)))});
        });
        ++i;
      } while (i < all.count && all.table.indices[i] == index);
      unroll<Width>([&](int k) MYLIB_LAMBDA { store(row + (k * sizeof(To)), kept[k][0]); });
    });
    if (!in_range) return false;
  }
  return true;
}

// A Width above 0 spares the narrowest rows their branches, which would cost more than they do.
template <class To, class From, int Width = sizeof(To) < sizeof(float) ? 1 : 4>
bool combine_pairs(const Pairs& pairs, auto rule) {
  if constexpr (Width > 0) {
    if (pairs.width != Width) return combine_pairs<To, From, Width - 1>(pairs, rule);
    if (pairs.items.offsets == nullptr && has_long_runs(pairs))
      return combine_runs<To, From, Width>(pairs, rule);
  }
  const int64_t width = Width > 0 ? Width : pairs.width;
  return for_each_pair(pairs, width * sizeof(To), width * sizeof(From),
                       [&](char* to, const char* from)
                           MYLIB_LAMBDA { combine_row<To, From>(to, from, width, rule); });
}

template <class To, class From>
bool add_pairs(const Pairs& pairs, double factor) {
  if constexpr (std::is_floating_point_v<To>) {
    return combine_pairs<To, From>(pairs, [by = static_cast<To>(factor)](auto sum, auto item)
                                              MYLIB_LAMBDA { return sum + (item * by); });
  } else {
    using Bits = std::make_unsigned_t<To>;  // Which wrap.
    return combine_pairs<Bits, Bits>(pairs,
                                     [](auto sum, auto item) MYLIB_LAMBDA { return sum + item; });
  }
}

template <class T, bool Greatest>
bool keep_extremes(const Pairs& pairs) {
  return combine_pairs<T, T>(pairs, []<class V>(V kept, V item) MYLIB_LAMBDA {
    const V extreme = (Greatest ? item > kept : item < kept) ? item : kept;
    // All bits set are a NaN too, and delay the next item of a place less than another choice
    // would.
    return as<V>(as<BitsOf<V>>(extreme) | as<BitsOf<V>>(item != item));
  });
}

bool combine_any(const Pairs& pairs, const Update& update, Type to, Type from) {
  if (to != from) return add_pairs<double, float>(pairs, update.factor);
  const bool is_bool = to == Type::kBool;
  using Types = TypeList<float, double, uint8_t, int8_t, int16_t, int32_t, int64_t>;
  bool in_range = false;
  with_type(Types(), is_bool ? Type::kU8 : to, [&]<class T>() {
    if (update.rule == Rule::kMinimum) {
      in_range = keep_extremes<T, false>(pairs);
    } else if (update.rule == Rule::kMaximum || is_bool) {
      in_range = keep_extremes<T, true>(pairs);
    } else {
      in_range = add_pairs<T, T>(pairs, update.factor);
    }
  });
  return in_range;
}

void take_means(double* rows, int64_t count, int64_t width) {
  using V = Vec<double>;
  for (int64_t i = 0; i < count; ++i) {
    const double* sums = rows + (i * (width + 1));
    double* means = rows + (i * width);
    const double terms = std::max(sums[width], 1.0);
    int64_t k = 0;
    for (; k + kLanesOf<V> <= width; k += kLanesOf<V>) store(means + k, load<V>(sums + k) / terms);
    for (; k < width; ++k) means[k] = sums[k] / terms;
  }
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Combine, kCombine) = combine_any;
MYLIB_DEFINE_CONSTANT_PER_ISA(TakeMeans, kTakeMeans) = take_means;

}  // namespace mylib::index
