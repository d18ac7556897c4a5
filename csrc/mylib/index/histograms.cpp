// How many bins a count needs, and where their ends lie.
#include <algorithm>
#include <cmath>
#include <limits>

#include "mylib/copy/copy.h"
#include "mylib/index/index.h"
#include "mylib/memory/room.h"
#include "mylib/reduce/reduce.h"

namespace mylib::index {
namespace {

template <class T>
std::array<T, 2> extremes_of(const Array& values) {
  std::array<T, 2> ends{};
  const auto end = [&](size_t k) { return Array(&ends[k], type_of<T>(), {}, {}); };
  reduce::aminmax({values.sizes, ~DimSet{0}, {values}, {end(0), end(1)}, {}});
  return ends;
}

// Infinite if the type cannot hold it.
double rounded_to(Type type, double value) {
  std::array<char, sizeof(double)> narrow{};
  const copy::Buffer wide{reinterpret_cast<char*>(&value), Type::kF64, 1};
  const copy::View view{narrow.data(), type, {size_of(type)}};
  copy::from_buffer(view, wide, {1, 1, 1});
  copy::to_buffer(wide, view, {1, 1, 1});
  return value;
}

}  // namespace

std::array<double, 2> range_of(const Array& values) { return extremes_of<double>(values); }

bool round_ends(std::array<double, 2>& ends, int64_t bins, Type type) {
  // By Type. Torch refuses an end beyond these, even if it would round to one.
  constexpr std::array<double, 4> kGreatest{std::numeric_limits<double>::max(),
                                            std::numeric_limits<float>::max(), 0x1.fep127, 65504};
  const bool fit = -kGreatest[index_of(type)] <= ends[0] && ends[1] <= kGreatest[index_of(type)];
  for (double& end : ends) end = rounded_to(type, end);
  const double length = rounded_to(type, ends[1] - ends[0]);
  const double scaled = length * rounded_to(type, static_cast<double>(bins));
  return fit && length > 0 && std::isfinite(rounded_to(type, scaled));
}

void histogram(const Array& values, std::array<double, 2> ends, const Array& result) {
  memory::Room room;
  const std::span counts(room.take<int64_t>(result.sizes[0] + 1), result.sizes[0] + 1);
  std::ranges::fill(counts, 0);
  count_in_bins(values, ends[0], ends[1], counts);
  const int64_t step = result.step(0, 1);
  for (int64_t first = 0; first < result.sizes[0]; first += copy::kMostStaged) {
    const int64_t some = std::min(copy::kMostStaged, result.sizes[0] - first);
    copy::from_buffer({result.data + (first * step), result.type, {step}},
                      {reinterpret_cast<char*>(&counts[first]), Type::kI64, some}, {some, 1, 1});
  }
}

int64_t bins_for(const Array& labels) {
  const auto [least, greatest] = extremes_of<int64_t>(labels);
  return least < 0 || greatest >= std::numeric_limits<int32_t>::max() ? 0 : greatest + 1;
}

bool count_integers(const Array& labels, detail::FunctionRef<int64_t*(int64_t)> allocate) {
  if (labels.type == Type::kU8) {  // Bytes need no first pass for their range.
    std::array<int64_t, 256> all{};
    count_labels(labels, all);
    int64_t used = std::ssize(all);
    while (all[used - 1] == 0) --used;
    std::copy_n(all.begin(), used, allocate(used));
    return true;
  }
  const int64_t bins = bins_for(labels);
  if (bins > 0) count_labels(labels, {allocate(bins), static_cast<size_t>(bins)});
  return bins > 0;
}

}  // namespace mylib::index
