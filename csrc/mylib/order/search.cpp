// The places of values among sorted boundaries, and whether they are in a set.
#include <bit>

#include "mylib/base/cache.h"
#include "mylib/memory/room.h"
#include "mylib/order/pieces.h"
#include "mylib/order/rows.h"

namespace mylib::order {
namespace {

// A bit for each key within the range of the members. If that is too wide, a bit stands for all
// keys with some hash, and those that find theirs set are looked up among the sorted members.
template <class K>
class KeySet {
 public:
  KeySet(memory::Room& room, const Array& members, Coding coding, int64_t questions)
      : members_(room.take<K>(members.sizes[0] + kPadding)), count_(members.sizes[0]) {
    if (key_kernels<K>().encode(members_, members.data, count_, coding) > 0)
      count_ = std::remove(members_, members_ + count_, key_range(coding).greatest) - members_;
    const Spread<K> spread =
        count_ > 0 ? sort_kernels<K>().survey(members_, count_) : Spread<K>{0, 0};
    constexpr int64_t kFreeWords = detail::kFitsL2 / sizeof(uint64_t);
    const int64_t most_words = count_ + 1 + std::min(questions, kFreeWords);
    origin_ = spread.least;
    last_bit_ = static_cast<uint64_t>(spread.greatest) - origin_;
    if (std::cmp_greater_equal(last_bit_ / kMarksPerWord, most_words)) {
      last_bit_ = (std::bit_floor<uint64_t>(std::min(most_words, 16 * count_)) * kMarksPerWord) - 1;
      hash_shift_ = std::countl_zero(last_bit_);
      sort_kernels<K>().sort(members_, count_);
    }
    const int64_t words = words_for(static_cast<int64_t>(last_bit_) + 2);
    bits_ = room.take<uint64_t>(words);
    std::fill_n(bits_, words, 0);
    for (const K key : std::span(members_, count_)) {
      const uint64_t bit = hash_shift_ == 0 ? offset_of(key) : hashed(key);
      bits_[bit / kMarksPerWord] |= uint64_t{1} << (bit % kMarksPerWord);
    }
  }

  // For up to kPiece keys, which it overwrites.
  void answer(bool* answers, K* keys, int64_t count, bool invert) const {
    const KeySet set = *this;  // A store of bytes might change the original.
    if (hash_shift_ == 0) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) answers[i] = set.has(set.offset_of(keys[i])) != invert;
      return;
    }
    int16_t asked[kPiece];
    int32_t places[kPiece];
    int64_t open = 0;
    for (int64_t i = 0; i < count; ++i) {
      const K key = keys[i];
      keys[open] = key;
      asked[open] = static_cast<int16_t>(i);
      open += set.has(set.hashed(key)) ? 1 : 0;
    }
    std::fill_n(answers, count, invert);
    search_some({.type = type_of<K>(),
                 .boundaries = reinterpret_cast<const char*>(members_),
                 .length = count_,
                 .values = reinterpret_cast<const char*>(keys),
                 .values_per_row = kPiece,
                 .places = places,
                 .places_are_int32 = true},
                0, open);
    for (int64_t i = 0; i < open; ++i)
      answers[asked[i]] =
          (set.members_[std::min<int64_t>(places[i], set.count_ - 1)] == keys[i]) != invert;
  }

 private:
  uint64_t offset_of(K key) const { return std::min(key - origin_, last_bit_ + 1); }
  uint64_t hashed(K key) const { return hash_of(key) >> hash_shift_; }
  bool has(uint64_t bit) const {
    return ((bits_[bit / kMarksPerWord] >> (bit % kMarksPerWord)) & 1) != 0;
  }

  K* members_;
  int64_t count_;
  uint64_t origin_;
  uint64_t last_bit_;
  int hash_shift_ = 0;
  uint64_t* bits_;
};

}  // namespace

void search_sorted(const Array& boundaries, const int64_t* sorter, const Array& values, bool right,
                   const Array& places) {
  int64_t count = 1;
  for (const int64_t size : values.sizes) count *= size;
  const Lookup lookup{values.type,
                      boundaries.data,
                      boundaries.sizes.back(),
                      sorter,
                      right,
                      values.data,
                      boundaries.sizes.size() == 1 ? count : values.sizes.back(),
                      places.data,
                      places.type == Type::kI32};
  const int steps = std::bit_width(static_cast<uint64_t>(lookup.length));
  parallel_for(0, count, detail::Work(count, 2 * steps),
               [&](int64_t first, int64_t last) { search_some(lookup, first, last); });
}

void are_among(const Array& elements, const Array& members, bool invert, bool* answers) {
  const Rows rows({elements, ~DimSet{0}, {}}, /*indexed=*/true);
  const Coding coding{elements.type, /*zeros_tie=*/true};
  with_key_type(elements.type, [&]<class K>() {
    memory::Room room;
    const KeySet<K> set(room, members, coding, rows.length);
    parallel_for(0, rows.length, detail::Work(rows.length, 4), [&](int64_t first, int64_t last) {
      rows.scan({}, {first, last}, [&](int64_t /*row*/, const char* dense, Range own) {
        for_each_piece<K>({dense}, coding, {0, own.size()},
                          [&](K* keys, int64_t count, int64_t offset, const char* /*piece*/) {
                            set.answer(answers + own.start + offset, keys, count, invert);
                          });
      });
    });
  });
}

}  // namespace mylib::order
