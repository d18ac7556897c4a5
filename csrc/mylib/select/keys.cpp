#include "mylib/select/keys.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace mylib::select {
namespace {

int64_t greatest_signed(Type type) {
  return std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(type)));
}

// What an unsigned integer as wide as its key loses to become that.
int64_t offset_of(Type type) {
  return type == Type::kU32 || type == Type::kU64 ? ~greatest_signed(type) : 0;
}

}  // namespace

KeyRange key_range(Coding coding) {
  const Type type = coding.type;
  if (is_floating(type))
    return {-infinity_bits(type) - (coding.zeros_tie ? 0 : 1), infinity_bits(type) + 1};
  if (type == Type::kBool) return {0, 1};
  const int64_t most = greatest_signed(type);
  return type == Type::kU8 || type == Type::kU16 ? KeyRange{0, (2 * most) + 1}
                                                 : KeyRange{~most, most};
}

Interval elements_between(Coding coding, int64_t low, int64_t high) {
  const Type type = coding.type;
  const KeyRange range = key_range(coding);
  if (coding.descending) low = ~std::exchange(high, ~low);
  low = std::max(low, range.least);
  high = std::min(high, range.greatest);
  if (type == Type::kBool) return {1, false, low, -high};  // Any byte but 0 is true.
  if (!is_floating(type))
    return {size_of(type), false, low ^ offset_of(type), high ^ offset_of(type)};
  // In an interval, -0 has a place of its own, and the NaNs reach round to just below -infinity.
  if (high == range.greatest) high = range.least - 1;
  return {size_of(type), true, low <= 0 ? low - 1 : low, high < 0 ? high - 1 : high};
}

void decode(char* elements, Type type, const int64_t* keys, int64_t count) {
  with_item_type(type, [&]<class T>() {
    const bool floating = is_floating(type);
    const auto offset = static_cast<T>(offset_of(type));
    const auto infinity = static_cast<T>(floating ? infinity_bits(type) : 0);
    const T size_bits = floating ? std::numeric_limits<T>::max() : 0;
    const T quiet = infinity | (infinity >> 1);
    for (int64_t i = 0; i < count; ++i) {
      const auto key = static_cast<T>(keys[i]);
      const T bits = floating && key > infinity ? quiet : key ^ (key < 0 ? size_bits : 0) ^ offset;
      std::memcpy(elements + (i * sizeof(T)), &bits, sizeof(T));
    }
  });
}

}  // namespace mylib::select
