// A long row is dealt into buckets by the leading digit of its keys, straight into the results.
// Each bucket is then sorted in the cache, or dealt again if it is still too long. A digit spans
// only the bits in which the keys differ.
#include "mylib/order/buckets.h"

#include <bit>
#include <numeric>

#include "mylib/base/cache.h"
#include "mylib/memory/room.h"

namespace mylib::order {
namespace {

Sorted advanced(const Sorted& row, Type type, int64_t by) {
  return {row.values + (by * row.step * size_of(type)), row.indices + (by * row.step), row.step};
}

// Each bucket is written from its start on, and too many at once for the CPU to see that.
template <class T>
void scatter_items(char* to, int64_t step, const int64_t* slots, int64_t count, auto item) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = slots[i] * step;
    __builtin_prefetch(to + (place * sizeof(T)) + detail::kCacheLine, 1);
    put_item<T>(to, place, item(i));
  }
}

void scatter_values(const Sorted& to, Type type, const int64_t* slots, int64_t count,
                    const char* elements) {
  with_item_type(type, [&]<class T>() {
    scatter_items<T>(to.values, to.step, slots, count,
                     [elements](int64_t i) { return item_at<T>(elements, i); });
  });
}

void scatter_indices(const Sorted& to, const int64_t* slots, int64_t count, auto index_at) {
  scatter_items<int64_t>(reinterpret_cast<char*>(to.indices), to.step, slots, count, index_at);
}

template <class K>
class Deal {
 public:
  Deal(Line from, int64_t count, Coding coding, const Spread<K>& spread)
      : count_(count),
        coding_(coding),
        spread_(spread),
        bits_(
            std::clamp(static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 8, 8, 14)),
        parts_(parts_for(count)),
        bucket_of_(room_.take<uint16_t>(int64_t{1} << bits_)) {
    const CounterTable shape(int64_t{1} << bits_);
    const int64_t pitch = shape.size();
    memory::Room room;
    auto* counts = room.take<int64_t>(parts_ * pitch);
    for_each_part(count, parts_, [&](int64_t part, Range indices) {
      const Counters counters = shape.clear(counts + (part * pitch));
      read(from, indices,
           [&](const uint16_t* own, int64_t size, auto...) { count_each(counters, own, size); });
      shape.finish(counters[0]);
    });
    make_buckets(counts, pitch);
  }

  // Calls move(slots, count, first index, elements) for each piece of the row, with the places in
  // the buckets that its elements are to take.
  using Move = detail::FunctionRef<void(const int64_t*, int64_t, int64_t, const char*)>;
  void run(Line from, Move move) const {
    for_each_part(count_, parts_, [&](int64_t part, Range indices) {
      memory::Room room;
      auto* next = room.take<int64_t>(buckets());
      for (int64_t b = 0; b < buckets(); ++b) next[b] = starts_[(b * parts_) + part];
      read(from, indices, [&](const uint16_t* own, int64_t size, int64_t first, const char* piece) {
        const uint16_t* bucket_of = bucket_of_;
        const int64_t last = count_ - 1;  // Another thread may have changed what was counted.
        int64_t slots[kPiece];
#pragma GCC unroll 4
        for (int64_t i = 0; i < size; ++i) slots[i] = std::min(next[bucket_of[own[i]]]++, last);
        move(slots, size, first, piece);
      });
    });
  }

  int64_t buckets() const { return std::ssize(starts_) / parts_ - 1; }
  int64_t start(int64_t bucket) const { return starts_[bucket * parts_]; }

 private:
  void read(Line from, Range indices, const auto& body) const {
    for_each_piece<K>(from, coding_, indices, [&](const K* keys, int64_t size, auto... rest) {
      alignas(64) uint16_t digits[kPiece];
      sort_kernels<K>().digits(digits, keys, size, spread_, bits_);
      body(digits, size, rest...);
    });
  }

  // Neighbouring digits share a bucket for as long as that stays small. So a large one has a single
  // digit, and its keys differ in fewer bits.
  void make_buckets(const int64_t* counts, int64_t pitch) {
    constexpr int64_t kBucket = 4096;
    constexpr int64_t kMostBuckets = 1024;  // About. The ends of more would not stay in the cache.
    const int64_t most = std::max(kBucket, count_ / kMostBuckets);
    starts_.assign(parts_, 0);
    for (int64_t digit = 0, filled = 0; digit < int64_t{1} << bits_; ++digit) {
      int64_t all = 0;
      for (int64_t part = 0; part < parts_; ++part) all += counts[(part * pitch) + digit];
      if (all > 0 && filled > 0 && filled + all > most) {
        starts_.resize(starts_.size() + parts_);
        filled = 0;
      }
      filled += all;
      bucket_of_[digit] = buckets();
      int64_t* sizes = &starts_.back() + 1 - parts_;
      for (int64_t part = 0; part < parts_; ++part) sizes[part] += counts[(part * pitch) + digit];
    }
    starts_.resize(starts_.size() + parts_);
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), int64_t{0});
  }

  memory::Room room_;
  int64_t count_;
  Coding coding_;
  Spread<K> spread_;
  int bits_;
  int64_t parts_;
  uint16_t* bucket_of_;          // By digit.
  std::vector<int64_t> starts_;  // By bucket and part, and then the end.
};

template <class K>
void sort_bucket(const Sorted& row, int64_t count, Coding coding);

template <class K>
void sort_buckets(const Sorted& row, const Deal<K>& deal, Coding coding) {
  const int64_t count = deal.start(deal.buckets());
  const auto size = [&](int64_t b) { return deal.start(b + 1) - deal.start(b); };
  const auto at = [&](int64_t b) { return advanced(row, coding.type, deal.start(b)); };
  // One that would keep a thread busy long after the others is left for them all.
  const int64_t huge = std::max(count / (int64_t{4} * worker_count()), 4 * kMostArranged);
  parallel_for(0, count, detail::Work(count, 16), [&](int64_t first, int64_t last) {
    for (int64_t b = 0; deal.start(b) < last; ++b) {
      if (deal.start(b) >= first && size(b) <= huge) sort_bucket<K>(at(b), size(b), coding);
    }
  });
  for (int64_t b = 0; b < deal.buckets(); ++b) {
    if (size(b) > huge) sort_bucket<K>(at(b), size(b), coding);
  }
}

template <class K>
void sort_short_bucket(const Sorted& row, int64_t count, Coding coding) {
  memory::Room room;
  K* keys = room.take<K>(count + kPadding);
  auto* places = room.take<int32_t>(count + kPadding);
  char* elements = room.take(count * size_of(coding.type));
  auto* indices = room.take<int64_t>(count);
  copy_line(elements, {row.values, row.step}, coding.type, {0, count});
  key_kernels<K>().encode(keys, elements, count, coding);
  if (!sort_kernels<K>().arrange(places, keys, count)) return;
  copy_line(reinterpret_cast<char*>(indices), {reinterpret_cast<char*>(row.indices), row.step},
            Type::kI64, {0, count});
  write_sorted(row, coding.type, elements, count, places,
               [indices](int64_t place) { return indices[place]; });
}

// Sorts values where they are, and takes their indices along.
template <class K>
void sort_bucket(const Sorted& row, int64_t count, Coding coding) {
  if (count <= kMostArranged) return sort_short_bucket<K>(row, count, coding);
  const Line values{row.values, row.step};
  const Spread<K> spread = survey<K>(values, coding, count);
  if (spread.in_order) return;
  const Deal<K> deal(values, count, coding, spread);
  {
    // The indices and the values move in turn, so that one copy serves both.
    memory::Room room;
    auto* old = room.take<int64_t>(count);
    const auto save = [&](Line from, Type type) {
      for_each_part(count, parts_for(count), [&](int64_t /*part*/, Range own) {
        copy_line(reinterpret_cast<char*>(old) + (own.start * size_of(type)), from, type, own);
      });
    };
    save({reinterpret_cast<char*>(row.indices), row.step}, Type::kI64);
    deal.run(values, [&](const int64_t* slots, int64_t size, int64_t first, const char* /*piece*/) {
      scatter_indices(row, slots, size, [own = old + first](int64_t i) { return own[i]; });
    });
    save(values, coding.type);
    deal.run({reinterpret_cast<char*>(old)},
             [&](const int64_t* slots, int64_t size, int64_t /*first*/, const char* piece) {
               scatter_values(row, coding.type, slots, size, piece);
             });
  }
  sort_buckets(row, deal, coding);
}

template <class K>
void sort_long_row(const Sorted& to, Line from, int64_t count, Coding coding) {
  const Spread<K> spread = survey<K>(from, coding, count);
  if (spread.in_order) {
    return with_item_type(coding.type, [&]<class T>() {
      parallel_for(0, count, [=](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          put_item(to.values, i * to.step, item_at<T>(from.data, i * from.step));
          to.indices[i * to.step] = i;
        }
      });
    });
  }
  const Deal<K> deal(from, count, coding, spread);
  deal.run(from, [&](const int64_t* slots, int64_t size, int64_t first, const char* piece) {
    scatter_values(to, coding.type, slots, size, piece);
    scatter_indices(to, slots, size, [first](int64_t i) { return first + i; });
  });
  sort_buckets(to, deal, coding);
}

}  // namespace

void sort_row(const Sorted& to, Line from, int64_t count, Coding coding) {
  with_key_type(coding.type, [&]<class K>() { sort_long_row<K>(to, from, count, coding); });
}

}  // namespace mylib::order
