#include "mylib/index/totals.h"

#include <cmath>
#include <cstring>

#include "mylib/copy/copy.h"

namespace mylib::index {

Totals::Totals(const Update& how, Type of_table) : update(how) {
  item_type = is_half(of_table) ? Type::kF32 : of_table;
  const bool adds = update.rule == Rule::kSum || update.rule == Rule::kMean;
  type = adds && is_floating(of_table) ? Type::kF64 : item_type;
}

void Totals::begin(char* rows, int64_t count, int64_t width) const {
  auto* totals = reinterpret_cast<double*>(rows);
  for (int64_t i = has_counts() ? count : 0; i-- > 0;) {
    totals[(i * pitch(width)) + width] = update.with_table ? 1 : 0;
    if (width == 1) {
      totals[2 * i] = totals[i];
    } else {
      std::memmove(totals + (i * pitch(width)), totals + (i * width), width * sizeof(double));
    }
  }
}

void Totals::add(const Pairs& pairs) const {
  check(combine_kernel()(pairs, update, type, item_type));
  if (!has_counts()) return;
  double one = 1;
  Pairs counts{pairs.table, {reinterpret_cast<char*>(&one), 0}, pairs.count, 1};
  counts.table.data += pairs.width * size_of(type);
  check(combine_kernel()(counts, {Rule::kSum}, type, type));
}

void Totals::end(char* rows, int64_t count, int64_t width) const {
  if (has_counts()) means_kernel()(reinterpret_cast<double*>(rows), count, width);
}

Element identity_of(Rule rule, Type type) {
  const bool is_signed = type != Type::kU8 && type != Type::kBool;
  const int64_t greatest = INT64_MAX >> (63 - (8 * size_of(type)) + (is_signed ? 1 : 0));
  double real = -0.0;  // Even -0 stays what it is.
  int64_t whole = 0;
  if (rule == Rule::kMinimum) std::tie(real, whole) = std::pair(HUGE_VAL, greatest);
  if (rule == Rule::kMaximum)
    std::tie(real, whole) = std::pair(-HUGE_VAL, is_signed ? ~greatest : 0);
  const copy::Buffer wide = is_floating(type)
                                ? copy::Buffer{reinterpret_cast<char*>(&real), Type::kF64, 1}
                                : copy::Buffer{reinterpret_cast<char*>(&whole), Type::kI64, 1};
  Element element{};
  copy::from_buffer({element.data(), type, {size_of(type)}}, wide, {1, 1, 1});
  return element;
}

}  // namespace mylib::index
