// One pass adds up the counts of each piece, and a second writes their positions.
#include <numeric>

#include "mylib/index/kernels/kernels.h"
#include "mylib/memory/room.h"
#include "mylib/parallel/parallel.h"

namespace mylib::index {
namespace {

constexpr int64_t kCountsInAPiece = 1024;

// Negative if a count is, or is so large that all of them together might overflow.
template <class T>
int64_t total_of(const char* counts, int64_t count, int64_t of_all) {
  uint64_t sum = 0;
  uint64_t bits = 0;
  for (const int64_t each : std::span(reinterpret_cast<const T*>(counts), count)) {
    sum += each;
    bits |= each;
  }
  return bits > static_cast<uint64_t>(INT64_MAX / of_all) ? -1 : static_cast<int64_t>(sum);
}

}  // namespace

void repeat_positions(const Array& counts, detail::FunctionRef<char*(int64_t)> allocate) {
  const int64_t count = counts.sizes[0];
  const int64_t pieces = detail::ceil_div(count, kCountsInAPiece);
  const auto for_each_piece = [&](detail::Work work, const auto& body) {
    parallel_for(0, pieces, work, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t first = piece * kCountsInAPiece;
        body(piece, counts.data + (first * counts.item_size),
             std::min(kCountsInAPiece, count - first));
      }
    });
  };
  memory::Room room;
  const std::span starts(room.take<int64_t>(pieces + 1), pieces + 1);
  starts[0] = 0;
  for_each_piece(detail::Work(count), [&](int64_t piece, const char* own, int64_t some) {
    const auto total = counts.type == Type::kI32 ? total_of<int32_t> : total_of<int64_t>;
    starts[piece + 1] = total(own, some, count);
  });
  if (std::ranges::min(starts) < 0) return;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  char* result = allocate(starts.back());
  if (result == nullptr) return;
  const detail::Work work((16.0 * static_cast<double>(count)) + static_cast<double>(starts.back()));
  for_each_piece(work, [&](int64_t piece, const char* own, int64_t some) {
    place_kernels().repeat(result + (starts[piece] * counts.item_size),
                           starts[piece + 1] - starts[piece], own, some, piece * kCountsInAPiece,
                           counts.type);
  });
}

}  // namespace mylib::index
