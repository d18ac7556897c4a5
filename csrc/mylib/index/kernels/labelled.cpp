// The kernel that adds rows to the sums that their labels name.
#include "mylib/index/kernels/labelled.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::index {
namespace {

// Adds a row in vectors of N lanes, and what is left in ever narrower ones. A sum is always read as
// it was written, so that the next row with its label gets it straight from the store.
template <class Sum, class In, int N = kLanesOf<Vec<Sum>>>
MYLIB_INLINE void add_row(char* sums, const char* row, int64_t width, Sum factor) {
  using V = Vec<Sum, N>;
  const auto add = [&]() MYLIB_LAMBDA {
    V terms{};
    if constexpr (N == kLanesOf<Vec<Sum>>) {
      terms = load_as<V, In>(row);
    } else {
      unroll<N>([&](int i) MYLIB_LAMBDA { terms[i] = load<In>(row + (i * sizeof(In))); });
    }
    store(sums, load<V>(sums) + (terms * factor));
    sums += sizeof(V);
    row += N * sizeof(In);
  };
  if constexpr (N == 1) {
    if (width % 2 != 0) store(sums, load<Sum>(sums) + (load<In>(row) * factor));
  } else {
    if constexpr (N == kLanesOf<Vec<Sum>>) {
      for (int64_t left = width; left >= N; left -= N) add();
    } else if ((width & N) != 0) {
      add();
    }
    add_row<Sum, In, N / 2>(sums, row, width, factor);
  }
}

// A Width above 0 spares the narrowest rows their branches, which would cost more than they do.
template <class Sum, class In, int Width>
void add_rows(const LabelledRows& arguments) {
  // Sums of more bytes than this are seldom in L2, so those of a later row are asked for early.
  constexpr int64_t kCached = int64_t{512} << 10;
  constexpr int64_t kRowsAhead = 16;

  const LabelledRows all = arguments;  // A copy, which no store can alias.
  const int64_t width = Width > 0 ? Width : all.width;
  const int64_t bytes = width * sizeof(Sum);
  const auto is_wanted = [&](int64_t label) MYLIB_LAMBDA {
    return static_cast<uint64_t>(label - all.first_label) <
           static_cast<uint64_t>(all.last_label - all.first_label);
  };
  const bool far = (all.last_label - all.first_label) * bytes > kCached;
  const int64_t with_lookahead = far ? all.count - kRowsAhead : 0;
  for (int64_t i = 0; i < all.count; ++i) {
    if (i < with_lookahead) {
      const int64_t later = all.labels[i + kRowsAhead];
      const char* sums = all.sums + ((is_wanted(later) ? later : all.first_label) * bytes);
      for (int64_t at = 0; at < bytes; at += kCacheLine) prefetch<1>(sums, at);
    }
    if (!is_wanted(all.labels[i])) continue;
    add_row<Sum, In>(all.sums + (all.labels[i] * bytes), all.rows + (i * all.stride), width,
                     static_cast<Sum>(all.factor));
  }
}

template <class Sum, class In>
void add_rows_of_any_width(const LabelledRows& all) {
  constexpr std::array kByWidth{add_rows<Sum, In, 0>, add_rows<Sum, In, 1>, add_rows<Sum, In, 2>,
                                add_rows<Sum, In, 3>, add_rows<Sum, In, 4>};
  kByWidth[all.width < std::ssize(kByWidth) ? all.width : 0](all);
}

void add_rows_of_any_type(const LabelledRows& all) {
  if (all.type == Type::kF64) return add_rows_of_any_width<double, double>(all);
  if (all.sum_type == Type::kF64) return add_rows_of_any_width<double, float>(all);
  add_rows_of_any_width<float, float>(all);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(add_labelled_rows) = add_rows_of_any_type;

}  // namespace mylib::index
