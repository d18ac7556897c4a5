#include "mylib/order/keys.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace mylib::order {
namespace {

int64_t greatest_signed(Type type) {
  return std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(type)));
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
  const int64_t sign = is_shifted(type) ? range.least : 0;
  if (!is_floating(type)) return {size_of(type), false, low ^ sign, high ^ sign};
  // In an interval, -0 has a place of its own, and the NaNs reach round to just below -infinity.
  if (high == range.greatest) high = range.least - 1;
  return {size_of(type), true, low <= 0 ? low - 1 : low, high < 0 ? high - 1 : high};
}

}  // namespace mylib::order
