#include "mylib/index/totals.h"

#include <cmath>

#include "mylib/copy/copy.h"

namespace mylib::index {

Totals::Totals(const Update& how, Type of_table) : update(how) {
  const Type nearest = is_floating(of_table) ? Type::kF32 : Type::kI64;
  item_type = can_combine(of_table) ? of_table : nearest;
  const bool adds = update.rule == Rule::kSum || update.rule == Rule::kMean;
  type = adds && is_floating(of_table) ? Type::kF64 : item_type;
}

void Totals::begin(char* rows, int64_t count, int64_t width) const {
  if (!has_counts()) return;
  for (int64_t i = 0; i < count; ++i)
    reinterpret_cast<double*>(rows)[(i * pitch(width)) + width] = update.with_table ? 1 : 0;
}

void Totals::add(const Pairs& pairs) const {
  const NamedRows& table = pairs.table;
  for (int64_t i = 0; i < pairs.count && has_counts(); ++i) {
    int64_t index = table.indices[i];
    index += index < 0 && table.axis.from_end ? table.axis.size : 0;
    check(index >= 0 && index < table.axis.size);
    auto* row = reinterpret_cast<double*>(table.data + (index * table.axis.stride));
    if (row[pairs.width]++ == 0) std::fill_n(row, pairs.width, 0);
  }
  check(combine_kernel()(pairs, update, type, item_type));
}

void Totals::end(char* rows, int64_t count, int64_t width) const {
  if (!has_counts()) return;
  for (int64_t i = 0; i < count; ++i) {
    double* row = reinterpret_cast<double*>(rows) + (i * pitch(width));
    const double terms = std::max(row[width], 1.0);
    for (double& sum : std::span(row, width)) sum /= terms;
  }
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
