// The head of a stable sort. The coding descends for the greatest, so here they are always the
// least.
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "mylib/select/results.h"
#include "mylib/select/shortlist.h"

namespace mylib::select {
namespace {

struct Head {
  const Rows& rows;
  const Output& output;
  Coding coding;
  int64_t k;
};

template <class K>
void top_of_whole_rows(const Head& head, Range bands) {
  const Rows& rows = head.rows;
  memory::Room room;
  K* keys = room.take<K>(rows.length + kPadding);
  Shortlist<K> shortlist(room, head.k, rows.length);
  char* buffer = room.take(rows.buffer_size(rows.band_rows(), rows.length));
  for (int64_t i = bands.start; i < bands.stop; ++i) {
    const Band band = rows.band(i);
    rows.read(band, {0, rows.length}, buffer, [&](int64_t row, const char* elements, Range) {
      key_kernels<K>().encode(keys, elements, rows.length, head.coding);
      const std::span<int64_t> places = shortlist.of(keys, rows.length);
      order_kernels<K>().order(places.data(), std::ssize(places), keys);
      const Band own = rows.row_of(band, row);
      write_row(rows, head.output, own.from, own.to, places.first(head.k));
    });
  }
}

// The elements of a long row that may yet be among its first k, in the order of their places.
template <class K>
struct Contenders {
  K* keys;
  int64_t* places;
  int64_t count = 0;
  // Once there are k, a later element has to be below this to matter.
  std::optional<K> bound = std::nullopt;

  Contenders(memory::Room& room, int64_t capacity)
      : keys(room.take<K>(capacity + kPadding)), places(room.take<int64_t>(capacity + kPadding)) {}

  void add(K key, int64_t place) {
    keys[count] = key;
    places[count++] = place;
  }

  void prune(Shortlist<K>& shortlist) {
    const std::span<int64_t> kept = shortlist.of(keys, std::exchange(count, 0));
    for (const int64_t i : kept) add(keys[i], places[i]);
    bound = shortlist.bound();
  }
};

// Compares elements with the k-th so far. In a random order, n of them hit about k log(n / k)
// times.
template <class K>
class Filter {
 public:
  // Of the contenders of one row.
  static int64_t capacity(int64_t k) {
    return pruned_at(k) + std::min(Shortlist<K>::most_for(k), Rows::kLongestPiece);
  }

  Filter(memory::Room& room, const Head& head)
      : head_(head),
        shortlist_(room, head.k, std::max(capacity(head.k), Rows::kLongestPiece)),
        keys_(room.take<K>(Rows::kLongestPiece + kPadding)) {}

  void add(Contenders<K>& best, const char* elements, Range piece) {
    const int64_t count = piece.stop - piece.start;
    const KeyRange range = key_range(head_.coding);
    if (best.bound && *best.bound <= (head_.coding.descending ? ~range.greatest : range.least))
      return;
    uint64_t marks[words_for(Rows::kLongestPiece)];
    const Interval better =
        elements_between(head_.coding, std::numeric_limits<K>::min(),
                         best.bound ? *best.bound - 1 : std::numeric_limits<K>::max());
    const int64_t hits = mark_kernels().mark(marks, elements, count, better);
    if (hits == 0) return;
    if (hits <= Shortlist<K>::most_for(head_.k)) {
      int64_t* places = best.places + best.count;
      mark_kernels().list(places, marks, words_for(count), piece.start);
      with_item_type(head_.coding.type, [&]<class T>() {
        for (int64_t i = 0; i < hits; ++i) {
          std::memcpy(reinterpret_cast<T*>(keys_) + i,
                      elements + ((places[i] - piece.start) * sizeof(T)), sizeof(T));
        }
      });
      encode(best.keys + best.count, reinterpret_cast<char*>(keys_), hits);
      best.count += hits;
    } else {  // At the start, or all along a sorted row.
      encode(keys_, elements, count);
      for (const int64_t i : shortlist_.of(keys_, count)) best.add(keys_[i], piece.start + i);
      best.bound = std::min(shortlist_.bound(), best.bound.value_or(shortlist_.bound()));
    }
    if (best.count >= (best.bound ? pruned_at(head_.k) : head_.k)) best.prune(shortlist_);
  }

 private:
  static int64_t pruned_at(int64_t k) { return (2 * k) + 32; }

  void encode(K* keys, const char* elements, int64_t count) const {
    key_kernels<K>().encode(keys, elements, count, head_.coding);
  }

  const Head& head_;
  Shortlist<K> shortlist_;
  K* keys_;  // Of one piece.
};

template <class K>
void top_of_long_rows(const Head& head, const Band& band) {
  const Rows& rows = head.rows;
  // A part should be long enough to leave most of its elements out.
  const int64_t parts = std::clamp<int64_t>(rows.length / (8 * head.k), 1, rows.count_parts(band));
  const int64_t capacity = Filter<K>::capacity(head.k);
  memory::Room room;
  std::vector<Contenders<K>> all;  // By row and part. The first part has room for the others.
  for (int64_t i = 0; i < band.rows() * parts; ++i)
    all.emplace_back(room, i % parts == 0 ? parts * capacity : capacity);
  rows.for_each_part(parts, [&](int64_t part, Range indices) {
    memory::Room own_room;
    Filter<K> filter(own_room, head);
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
    const std::span<int64_t> order = shortlist.of(best.keys, best.count);
    order_kernels<K>().order(order.data(), std::ssize(order), best.keys);
    for (int64_t& i : order) i = best.places[i];
    write_row(rows, head.output, from, to, order.first(head.k));
  });
}

}  // namespace

void top(const Problem& problem, int64_t k, bool greatest) {
  // A filter pays where the keys of a row would not stay in L1, and most are left out.
  constexpr int64_t kLongRow = 4096;
  constexpr int64_t kLongPerResult = 16;
  constexpr int64_t kMostStagedBytes = int64_t{512} << 10;

  Rows rows(problem);
  const Head head{rows, problem.output, {rows.type, true, greatest}, k};
  if (are_stacks(rows)) {
    const auto rank = [](int64_t target, int64_t /*numbers*/) { return target; };
    const auto finish = [&](const Band& band, const Picks& picks) {
      write_elements(rows, problem.output, band, picks, k);
    };
    return pick_in_stacks(rows, {head.coding, k, rank, finish}, k);
  }
  const bool filters = rows.length > kLongRow && rows.length >= kLongPerResult * k;
  const int64_t bytes_of_a_row = filters ? 64 * k : rows.length * size_of(rows.type);
  rows.group(std::max(std::min(rows.side_by_side(), kMostStagedBytes / bytes_of_a_row),
                      kLongRow / rows.length));
  with_key_type(rows.type, [&]<class K>() {
    rows.share(filters, [&](int64_t first, int64_t last) {
      if (!filters) return top_of_whole_rows<K>(head, {first, last});
      for (int64_t i = first; i < last; ++i) top_of_long_rows<K>(head, rows.band(i));
    });
  });
}

}  // namespace mylib::select
