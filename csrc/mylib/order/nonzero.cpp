// One pass counts the elements of each piece that are not 0, and a second writes their coordinates.
#include <algorithm>
#include <numeric>

#include "mylib/memory/room.h"
#include "mylib/order/kernels/kernels.h"
#include "mylib/order/rows.h"
#include "mylib/parallel/parallel.h"

namespace mylib::order {
namespace {

constexpr int64_t kPieceOfInput = kMostSpread;
constexpr int64_t kWordsOfPiece = words_for(kPieceOfInput);

// Writes the coordinates of elements `first + offsets[i]`, in rows `pitch` apart. Uses up the
// offsets.
void write_coordinates(int64_t* to, int64_t pitch, std::span<const int64_t> sizes, int64_t first,
                       int32_t* offsets, int64_t count) {
  for (size_t d = sizes.size(); d-- > 0; first /= sizes[d])
    mark_kernels().spread(to + (d * pitch), offsets, count, first % sizes[d], sizes[d]);
}

}  // namespace

void nonzero(const Array& input, detail::FunctionRef<int64_t*(int64_t)> allocate) {
  // The marks of this many pieces are kept for the second pass. Later ones are read again.
  constexpr int64_t kMostKept = 256;
  // The offsets of a dense piece would not stay in L1 for all its dimensions.
  constexpr int64_t kMostListed = 2048;

  const Rows rows({input, ~DimSet{0}, {}}, true);
  const bool floating = is_floating(input.type);
  const Interval not_zero{size_of(input.type), floating, 1, floating ? -2 : -1};
  const int64_t pieces = detail::ceil_div(rows.length, kPieceOfInput);
  const int64_t kept = std::min(pieces, kMostKept);
  memory::Room room;
  auto* kept_marks = room.take<uint64_t>(kept * kWordsOfPiece);
  auto* starts = room.take<int64_t>(pieces + 1);  // Of each piece's columns in the result.

  const auto indices_of = [&](int64_t piece) {
    return Range{piece * kPieceOfInput, std::min((piece + 1) * kPieceOfInput, rows.length)};
  };
  // Calls body(piece, marks, mark), where mark() fills in the marks and counts them.
  const auto for_each_piece = [&](detail::Work work, const auto& body) {
    parallel_for(0, pieces, work, [&](int64_t first, int64_t last) {
      memory::Room own_room;
      char* buffer = own_room.take(rows.buffer_size(1, kPieceOfInput));
      uint64_t own_marks[kWordsOfPiece];
      for (int64_t piece = first; piece < last; ++piece) {
        uint64_t* marks = piece < kept ? kept_marks + (piece * kWordsOfPiece) : own_marks;
        body(piece, marks, [&] {
          int64_t count = 0;
          rows.read({}, indices_of(piece), buffer, [&](int64_t, const char* elements, Range own) {
            count = mark_kernels().mark(marks, elements, own.stop - own.start, not_zero);
          });
          return count;
        });
      }
    });
  };

  starts[0] = 0;
  const double cost_of_byte = rows.are_dense() ? 0.125 : 0.5;
  for_each_piece(detail::Work(rows.length, size_of(input.type), cost_of_byte),
                 [&](int64_t piece, uint64_t*, const auto& mark) { starts[piece + 1] = mark(); });
  std::partial_sum(starts, starts + pieces + 1, starts);
  const int64_t total = starts[pieces];
  int64_t* result = allocate(total);
  if (total == 0) return;

  const detail::Work work((total * std::ssize(input.sizes)) + (rows.length / 16));
  for_each_piece(work, [&](int64_t piece, uint64_t* marks, const auto& mark) {
    int64_t at = starts[piece];
    if (at == starts[piece + 1]) return;
    if (piece >= kept) mark();
    const Range indices = indices_of(piece);
    int32_t offsets[kMostListed + kPadding];
    const int64_t words = words_for(indices.stop - indices.start);
    const int64_t step =
        starts[piece + 1] - at <= kMostListed && piece < kept ? words : words_for(kMostListed);
    for (int64_t word = 0; word < words; word += step) {
      const int64_t listed =
          mark_kernels().list_offsets(offsets, marks + word, std::min(step, words - word), 0);
      // Another thread may have changed the input since it was counted.
      const int64_t count = std::min(listed, starts[piece + 1] - at);
      write_coordinates(result + at, total, input.sizes, indices.start + (word * kMarksPerWord),
                        offsets, count);
      at += count;
    }
    for (size_t d = 0; d < input.sizes.size(); ++d)
      std::fill(result + (d * total) + at, result + (d * total) + starts[piece + 1], 0);
  });
}

}  // namespace mylib::order
