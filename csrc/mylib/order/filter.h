// Top-k of a long row, in one pass that keeps few of its elements.
#pragma once

#include <cstring>
#include <optional>
#include <utility>

#include "mylib/order/rows.h"
#include "mylib/order/shortlist.h"

namespace mylib::order {

// The elements of a long row that may yet be among its first k, in the order of their places.
template <class K>
struct Contenders {
  K* keys;
  int64_t* places;
  int64_t count = 0;
  // A later element has to be below this to matter.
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

  Filter(memory::Room& room, Coding coding, int64_t k)
      : coding_(coding),
        k_(k),
        shortlist_(room, k, std::max(capacity(k), Rows::kLongestPiece)),
        keys_(room.take<K>(Rows::kLongestPiece + kPadding)) {}

  void add(Contenders<K>& best, const char* elements, Range piece) {
    const int64_t count = piece.stop - piece.start;
    const KeyRange range = key_range(coding_);
    if (best.bound && *best.bound <= (coding_.descending ? ~range.greatest : range.least)) return;
    uint64_t marks[words_for(Rows::kLongestPiece)];
    const Interval better =
        elements_between(coding_, std::numeric_limits<K>::min(),
                         best.bound ? *best.bound - 1 : std::numeric_limits<K>::max());
    const int64_t hits = mark_kernels().mark(marks, elements, count, better);
    if (hits == 0) return;
    if (hits <= Shortlist<K>::most_for(k_)) {
      int64_t* places = best.places + best.count;
      mark_kernels().list(places, marks, words_for(count), piece.start);
      with_item_type(coding_.type, [&]<class T>() {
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
    if (best.count >= (best.bound ? pruned_at(k_) : k_)) best.prune(shortlist_);
  }

 private:
  static int64_t pruned_at(int64_t k) { return (2 * k) + 32; }

  void encode(K* keys, const char* elements, int64_t count) const {
    key_kernels<K>().encode(keys, elements, count, coding_);
  }

  Coding coding_;
  int64_t k_;
  Shortlist<K> shortlist_;
  K* keys_;  // Of one piece.
};

}  // namespace mylib::order
