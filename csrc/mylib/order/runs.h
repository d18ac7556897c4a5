// The runs of equal elements in a row, each of which becomes a group.
#pragma once

#include <vector>

#include "mylib/order/order.h"
#include "mylib/order/pieces.h"

namespace mylib::order {

class Runs {
 public:
  // Sets a bit for each element of a piece that is the last of its run, in words of zeros.
  // Returns how many it set.
  using MarkEnds = detail::FunctionRef<int64_t(uint64_t* marks, Range piece)>;
  // Gets the indices at which some runs start, and the number of the first of them.
  using Starts = detail::FunctionRef<void(int64_t first, std::span<const int64_t> starts)>;

  Runs() = default;
  Runs(int64_t count, MarkEnds mark_ends);
  // Of elements. Zeros tie, and each NaN is alone.
  Runs(const char* elements, Type type, int64_t count);

  int64_t size() const { return pieces_.back().runs_before; }

  // Writes the length of each run, and for element i the number of its run at numbers[places[i]].
  // `lengths` and `numbers` are null if they are not wanted, and `places` if places[i] is i.
  void write(Starts starts, int64_t* lengths, int64_t* numbers, const int64_t* places) const;

 private:
  struct Piece {
    int64_t runs_before = 0;  // That have ended.
    int64_t run_start = 0;    // Of the one that has not.
    std::array<uint64_t, words_for(kPiece)> ends{};
  };

  Range range_of(int64_t piece) const {
    return {piece * kPiece, std::min((piece + 1) * kPiece, count_)};
  }

  int64_t count_ = 0;
  std::vector<Piece> pieces_{1};  // And one for the end.
};

// The greatest key that several elements of a run can share.
template <class K>
K greatest_shared(Type type) {
  return is_floating(type) ? infinity_bits(type) : std::numeric_limits<K>::max();
}

}  // namespace mylib::order
