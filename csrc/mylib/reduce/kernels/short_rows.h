// The kernel for short dense rows, any distance apart. It splits a strip of them in registers, so
// that each result has one lane and takes its elements in order, just as across columns.
#pragma once

#include <algorithm>

#include "mylib/reduce/kernels/states.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class D, class In>
class ShortRows {
  using V = Vec<typename D::template Lane<In>>;
  using Ctx = ContextOf<D, In, V>;

  static constexpr int64_t kItem = sizeof(In);
  // Narrow elements travel several to a word, and come out of it by shifts.
  using Column = Vec<Unsigned<std::max<int>(kItem, 4)>>;
  static constexpr int kInWord = sizeof(LaneOf<Column>) / kItem;
  static constexpr int kWords = std::tuple_size_v<Square<Column>>;
  static constexpr int64_t kRows = kLanesOf<Column>;  // In a strip.
  static constexpr int kParts = kRows / kLanesOf<V>;  // 2 for float32 in float64 lanes.

  using Columns = std::array<Column, D::kInputs>;

  static MYLIB_INLINE V lanes_of(Column column, int part) {
    if constexpr (kItem == 8) {
      return as<V>(column);
    } else if constexpr (kParts == 2) {
      return widen_lanes<double>(low_elements<In>(column))[part];
    } else {
      return low_elements<In>(column);
    }
  }

  class Strip {
   public:
    MYLIB_INLINE Strip(const Block& block, int64_t first) : first_(first), length_(block.length) {
      unroll<kParts>([&](int part) MYLIB_LAMBDA {
        states_[part] = D::template identity<V>();
        contexts_[part] = context_across<D, In, V>(block, first + (part * kLanesOf<V>));
      });
    }

    MYLIB_INLINE int64_t taken() const { return taken_; }

    // Takes the elements in one word of each row, as far as the rows go.
    MYLIB_INLINE void add(Columns words) {
      if (taken_ >= length_) return;
      const int64_t end = kInWord == 1 ? taken_ + 1 : std::min(taken_ + kInWord, length_);
#pragma GCC unroll 1
      for (; taken_ < end; ++taken_) {
        for_vectors<D, kParts>([&](int part) MYLIB_LAMBDA { return contexts_[part]; },
                               [&](int part, int k)
                                   MYLIB_LAMBDA { return lanes_of(words[k], part); },
                               [&](int part, auto... x) MYLIB_LAMBDA {
                                 D::add(states_[part], contexts_[part], x...);
                                 contexts_[part].may_be_first = false;
                                 if constexpr (D::kIndexed) contexts_[part].position += 1;
                               });
        if constexpr (kInWord > 1) {
          unroll<D::kInputs>([&](int k) MYLIB_LAMBDA { words[k] >>= 8 * kItem; });
        }
      }
    }

    MYLIB_INLINE void pour_into(Outlet<D, In, V>& outlet) const {
      outlet.template take<kParts>(first_, states_.data());
    }

   private:
    std::array<StateOf<D, V>, kParts> states_;
    std::array<Ctx, kParts> contexts_;
    int64_t first_;
    int64_t length_;
    int64_t taken_ = 0;
  };

  // Calls fill(strip, row), where row(k) is the strip's first row in input k. The last strip
  // overlaps the one before it.
  template <class Fill>
  static MYLIB_INLINE void for_each_strip(const Block& block, Fill fill) {
    Outlet<D, In, V> outlet(block, block.positions.element_step);
    for (int64_t next = 0; next < block.results; next += kRows) {
      const int64_t first = std::min(next, block.results - kRows);
      Strip strip(block, first);
      fill(strip, [&](int k) MYLIB_LAMBDA {
        return block.in[k].data + (first * block.in[k].result_stride);
      });
      strip.pour_into(outlet);
    }
    outlet.close();
  }

  static void in_pieces(const Block& arguments) {
    const Block block = arguments;  // A copy, which no store can alias.
    for_each_strip(block, [&](Strip& strip, auto row) MYLIB_LAMBDA {
      do {
        const int64_t at = strip.taken() * kItem;
        std::array<Square<Column>, D::kInputs> pieces;
        unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
          prefetch<kRows * kNarrowestVector>(row(k), (at * kRows) + (2 * block.ahead));
          pieces[k] = split_rows<Column>(row(k) + at, block.in[k].result_stride);
        });
        unroll<kWords>([&](int word) MYLIB_LAMBDA {
          Columns words;
          unroll<D::kInputs>([&](int k) MYLIB_LAMBDA { words[k] = pieces[k][word]; });
          strip.add(words);
        });
      } while (strip.taken() < block.length);
    });
  }

  // Pixels of a few bytes, which would take a load each.
  static void packed(const Block& arguments) {
    const Block block = arguments;
    const PackedRows rows(block.in[0].result_stride);
    for_each_strip(block, [&](Strip& strip, auto row) MYLIB_LAMBDA {
      prefetch<1>(row(0), block.ahead);
      strip.add({rows.first_words(row(0))});
    });
  }

  // The same, for a description that can stay in lanes of one byte.
  template <class Narrow>
  static void packed_in_bytes(const Block& arguments) {
    const Block block = arguments;
    const PackedRows rows(block.in[0].result_stride);
    Outlet<D, In, Narrow> outlet(block, 0);
    for (int64_t next = 0; next < block.results; next += kVectorBytes) {
      const int64_t first = std::min(next, block.results - kVectorBytes);
      const char* row = block.in[0].data + (first * block.in[0].result_stride);
      prefetch<kInWord * kVectorBytes>(row, block.ahead);
      const auto columns = rows.columns(row);
      auto state = D::template identity<Narrow>();
      unroll<kInWord>([&](int k) MYLIB_LAMBDA {
        if (k >= block.length) return;
        D::add(state, context_across<D, In, Narrow>(block, first),
               load_as<Narrow, In>(reinterpret_cast<const char*>(&columns[k])));
      });
      outlet.take(first, &state);
    }
  }

 public:
  static void run(const Block& block) {
    if constexpr (kItem == 1 && D::kInputs == 1 && kFastByteShuffle) {
      if (PackedRows::serves(block.in[0].result_stride) && block.length <= kInWord) {
        using Narrow = D::template NarrowLane<In>;
        if constexpr (D::kExact && !std::is_void_v<Narrow>) {
          if (block.results >= kVectorBytes) return packed_in_bytes<Vec<Narrow>>(block);
        }
        return packed(block);
      }
    }
    in_pieces(block);
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
