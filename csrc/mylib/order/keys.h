// From keys back to elements.
#pragma once

#include <cstring>

#include "mylib/order/kernels/kernels.h"

namespace mylib::order {

// Calls f.operator()<K>() with the type of the keys.
template <class F>
void with_key_type(Type type, const F& f) {
  if (size_of(type) == sizeof(int64_t)) return f.template operator()<int64_t>();
  f.template operator()<int32_t>();
}

// Calls f.operator()<T>() with a signed integer of an element's size.
template <class F>
void with_item_type(Type type, const F& f) {
  if (size_of(type) == 1) return f.template operator()<int8_t>();
  if (size_of(type) == 2) return f.template operator()<int16_t>();
  with_key_type(type, f);
}

template <class T>
T item_at(const char* items, int64_t index) {
  T item;
  std::memcpy(&item, items + (index * sizeof(T)), sizeof(T));
  return item;
}

template <class T>
void put_item(char* items, int64_t index, T item) {
  std::memcpy(items + (index * sizeof(T)), &item, sizeof(T));
}

// The keys that an ascending coding can give. For a floating type, the greatest is that of NaN.
struct KeyRange {
  int64_t least;
  int64_t greatest;
};
KeyRange key_range(Coding coding);

// The elements whose keys are from `low` to `high`, of which there must be some. Needs zeros to
// tie.
Interval elements_between(Coding coding, int64_t low, int64_t high);

// The high bits depend on all of the key's, and those of evenly spaced keys look random too.
inline uint64_t hash_of(uint64_t key) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  key *= kGoldenRatio;
  return (key ^ (key >> 32)) * kGoldenRatio;
}

inline Interval nans_of(Type type) {
  const Coding coding{type, /*zeros_tie=*/true};
  return elements_between(coding, key_range(coding).greatest, key_range(coding).greatest);
}

template <class K>
Interval keys_between(int64_t low, int64_t high) {
  return {sizeof(K), false, low, high};
}

}  // namespace mylib::order
