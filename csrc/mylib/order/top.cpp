// The head of a stable sort. The coding descends for the greatest, so here they are always the
// least.
#include <optional>
#include <vector>

#include "mylib/order/filter.h"
#include "mylib/order/pieces.h"
#include "mylib/order/results.h"
#include "mylib/order/sampling.h"
#include "mylib/order/sort.h"

namespace mylib::order {
namespace {

struct Head {
  const Rows& rows;
  Output output;
  Coding coding;
  int64_t k;
};

template <class K>
void top_of_whole_rows(const Head& head, Range bands) {
  const Rows& rows = head.rows;
  memory::Room room;
  // A row that is alone in its band may be long, and is staged a piece at a time.
  const bool alone = rows.band_rows() == 1;
  // Its keys are done with before its indices are written, so those can lend their memory.
  const bool borrows = alone && head.output.step == 1 &&
                       (rows.length + kPadding) * sizeof(K) <= head.k * sizeof(int64_t);
  K* keys = borrows ? nullptr : room.take<K>(rows.length + kPadding);
  Shortlist<K> shortlist(room, head.k, rows.length);
  char* buffer = alone ? nullptr : room.take(rows.buffer_size(rows.band_rows(), rows.length));
  for (int64_t i = bands.start; i < bands.stop; ++i) {
    const Band band = rows.band(i);
    if (borrows) keys = reinterpret_cast<K*>(head.output.indices + band.to);
    const auto add = [&](int64_t row, const char* elements, Range piece) {
      key_kernels<K>().encode(keys + piece.start, elements, piece.stop - piece.start, head.coding);
      if (piece.stop < rows.length) return;
      const std::span<int64_t> places = shortlist.of(keys, rows.length);
      sort_kernels<K>().order(places.data(), std::ssize(places), keys);
      const Band own = rows.row_of(band, row);
      write_row(rows, head.output, own.from, own.to, places.first(head.k));
    };
    if (alone) {
      rows.scan(band, {0, rows.length}, add);
    } else {
      rows.read(band, {0, rows.length}, buffer, add);
    }
  }
}

// A key that very likely more than k of a row's are below. For a large k, a filter would take long
// to find one.
template <class K>
std::optional<K> guess_bound(const Head& head, int64_t from) {
  const Sampling sampling(head.rows.length);
  const int64_t rank = sampling.window(head.k).last;
  if (rank >= sampling.size()) return std::nullopt;
  memory::Room room;
  K* keys = room.take<K>(sampling.size() + kPadding);
  sampling.take(keys, head.rows, from, head.coding);
  Found found{};
  order_kernels<K>().find(&found, std::array{rank}, keys, sampling.size());
  if (found.key == std::numeric_limits<K>::max()) return std::nullopt;
  return found.key + 1;
}

template <class K>
void top_of_long_rows(const Head& head, const Band& band, bool guesses) {
  const Rows& rows = head.rows;
  // Each part may keep 2 k elements, which should not be all that it has.
  const int64_t parts = std::clamp<int64_t>(rows.length / (4 * head.k), 1, rows.count_parts(band));
  const int64_t capacity = Filter<K>::capacity(head.k);
  memory::Room room;
  std::vector<Contenders<K>> all;  // By row and part. The first part has room for the others.
  rows.for_each_row(band, [&](int64_t /*row*/, int64_t from, int64_t /*to*/) {
    const std::optional<K> bound = guesses ? guess_bound<K>(head, from) : std::nullopt;
    for (int64_t part = 0; part < parts; ++part)
      all.emplace_back(room, part == 0 ? parts * capacity : capacity).bound = bound;
  });
  for_each_part(rows.length, parts, [&](int64_t part, Range indices) {
    memory::Room own_room;
    Filter<K> filter(own_room, head.coding, head.k);
    rows.scan(band, indices, [&](int64_t row, const char* elements, Range piece) {
      filter.add(all[(row * parts) + part], elements, piece);
    });
  });

  Shortlist<K> shortlist(room, head.k, parts * capacity);
  rows.for_each_row(band, [&](int64_t row, int64_t from, int64_t to) {
    Contenders<K>& best = all[row * parts];
    for (const Contenders<K>& later : std::span(&best + 1, parts - 1)) {
      for (int64_t i = 0; i < later.count; ++i) best.add(later.keys[i], later.places[i]);
    }
    if (best.count < head.k) return top_of_long_rows<K>(head, {from, to}, false);
    const std::span<int64_t> order = shortlist.of(best.keys, best.count);
    sort_kernels<K>().order(order.data(), std::ssize(order), best.keys);
    for (int64_t& i : order) i = best.places[i];
    write_row(rows, head.output, from, to, order.first(head.k));
  });
}

}  // namespace

void top(const Problem& problem, int64_t k, bool greatest) {
  // A filter pays where the keys of a row would not stay in L1, and most are left out.
  constexpr int64_t kLongRow = 4096;
  constexpr int64_t kLongPerResult = 4;

  Rows rows(problem);
  const Head head{rows, Output(problem), {rows.type, true, greatest}, k};
  if (are_stacks(rows, true)) {
    const auto rank = [](int64_t target, int64_t /*numbers*/) { return target; };
    const auto finish = [&](const Band& band, const Picks& picks) {
      write_elements(rows, head.output, band, picks, k);
    };
    return pick_in_stacks(rows, {head.coding, k, rank, finish}, /*is_head=*/true);
  }
  if (k == rows.length && problem.values.present())
    return sort_rows(rows, head.output, head.coding);
  const bool filters = rows.length > kLongRow && rows.length >= kLongPerResult * k;
  // An element of a sample costs about an eighth of what a filter spends on each of k.
  const bool guesses = filters && 8 * k >= Sampling(rows.length).size();
  rows.group_to_stage(filters ? 64 * k : rows.length * size_of(rows.type));
  with_key_type(rows.type, [&]<class K>() {
    rows.share(filters, [&](int64_t first, int64_t last) {
      if (!filters) return top_of_whole_rows<K>(head, {first, last});
      for (int64_t i = first; i < last; ++i) top_of_long_rows<K>(head, rows.band(i), guesses);
    });
  });
}

}  // namespace mylib::order
