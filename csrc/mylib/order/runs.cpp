#include "mylib/order/runs.h"

#include <bit>

namespace mylib::order {

Runs::Runs(int64_t count, MarkEnds mark_ends)
    : count_(count), pieces_(detail::ceil_div(count, kPiece) + 1) {
  const int64_t pieces = std::ssize(pieces_) - 1;
  parallel_for(0, pieces, detail::Work(count, 2), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      pieces_[i + 1].runs_before = mark_ends(pieces_[i].ends.data(), range_of(i));
  });
  for (int64_t i = 0; i < pieces; ++i) {
    const Piece& own = pieces_[i];
    Piece& next = pieces_[i + 1];
    next.run_start = own.run_start;
    if (next.runs_before > 0) {
      int64_t word = words_for(kPiece) - 1;
      while (own.ends[word] == 0) --word;
      next.run_start = (i * kPiece) + (word * kMarksPerWord) + std::bit_width(own.ends[word]);
    }
    next.runs_before += own.runs_before;
  }
}

Runs::Runs(const char* elements, Type type, int64_t count)
    : Runs(count, [=](uint64_t* marks, Range piece) {
        int64_t ends = 0;
        with_key_type(type, [&]<class K>() {
          alignas(64) K keys[kPiece + kPadding];
          const bool is_last = piece.stop == count;
          key_kernels<K>().encode(keys, elements + (piece.start * size_of(type)),
                                  piece.size() + (is_last ? 0 : 1), {type, /*zeros_tie=*/true});
          ends = key_kernels<K>().mark_ends(marks, keys, piece.size(), is_last,
                                            greatest_shared<K>(type));
        });
        return ends;
      }) {}

void Runs::write(Starts starts, int64_t* lengths, int64_t* numbers, const int64_t* places) const {
  const auto write_piece = [&](int64_t index) {
    const Piece& piece = pieces_[index];
    const Range own = range_of(index);
    int64_t edges[1 + kPiece + kPadding];
    edges[0] = piece.run_start;
    const int64_t runs =
        mark_kernels().list(edges + 1, piece.ends.data(), words_for(own.size()), own.start + 1);
    starts(piece.runs_before, {edges, static_cast<size_t>(runs)});
    if (lengths != nullptr)
      std::transform(edges + 1, edges + 1 + runs, edges, lengths + piece.runs_before, std::minus());
    if (numbers == nullptr) return;
    int64_t* to = places == nullptr ? numbers + own.start : edges;
    mark_kernels().count_before(to, piece.ends.data(), own.size(), piece.runs_before);
    constexpr int64_t kAhead = 48;
    for (int64_t i = own.start; places != nullptr && i < own.stop; ++i) {
      __builtin_prefetch(numbers + places[std::min(i + kAhead, own.stop - 1)], 1);
      numbers[places[i]] = *to++;
    }
  };
  const detail::Work work(size() + (numbers != nullptr ? count_ : 0), 4);
  parallel_for(0, std::ssize(pieces_) - 1, work, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) write_piece(i);
  });
}

}  // namespace mylib::order
