// Sums of rows by their labels, in an order that the shapes alone decide.
#include <algorithm>
#include <bit>

#include "mylib/copy/copy.h"
#include "mylib/index/index.h"
#include "mylib/index/kernels/labelled.h"
#include "mylib/memory/room.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::index {
namespace {

// Hands rows to the kernel, through a staging buffer if their type or strides call for one.
class Adder {
 public:
  Adder(const Array& sums, const Array& names, const Array& rows, double factor)
      : count(rows.sizes[0]),
        width(rows.sizes.size() == 2 ? rows.sizes[1] : 1),
        labels(sums.sizes[0]),
        result(sums),
        rows_(view_of(rows, rows.sizes.size() == 2 ? rows.strides[1] : 1, rows.strides[0])),
        labels_(view_of(names, names.strides[0], 0)),
        type_(is_half(rows_.type) ? Type::kF32 : rows_.type),
        factor_(factor) {}

  int64_t count;
  int64_t width;
  int64_t labels;
  const Array& result;

  int workers() const { return detail::workers_for(detail::Work(count, width)); }

  bool has_dense_rows() const {
    return rows_.type == type_ && (width == 1 || rows_.strides[0] == size_of(type_));
  }

  // Of the rows in `range`, those with a label in `wanted`.
  void add(Range range, Range wanted, char* sums, Type sum_type) const {
    constexpr int64_t kBatch = copy::kMostStaged / 2;
    const bool dense_labels = labels_.type == Type::kI64 && labels_.strides[0] == sizeof(int64_t);
    const int64_t batch = has_dense_rows() ? kBatch : std::max<int64_t>(kBatch / width, 1);
    for (int64_t first = range.start; first < range.stop; first += batch) {
      const int64_t size = std::min(batch, range.stop - first);
      memory::Scratch scratch;
      const auto stage = [&](copy::View& view, Type type, const copy::Extent& extent) {
        char* buffer = scratch.take(extent[0] * extent[1] * size_of(type));
        copy::to_buffer({buffer, type, extent[0]}, view, extent);
        view = {buffer, type, {size_of(type), extent[0] * size_of(type), 0}};
      };
      copy::View rows = rows_;
      copy::View names = labels_;
      rows.data += first * rows.strides[1];
      names.data += first * names.strides[0];
      if (!has_dense_rows()) stage(rows, type_, {width, size, 1});
      if (!dense_labels) stage(names, Type::kI64, {size, 1, 1});
      add_labelled_rows({rows.data, type_, rows.strides[1], size, width,
                         reinterpret_cast<const int64_t*>(names.data), factor_, sums, sum_type,
                         wanted.start, wanted.stop});
    }
  }

 private:
  static copy::View view_of(const Array& array, int64_t along, int64_t down) {
    return {array.data, array.type, {along * size_of(array.type), down * size_of(array.type), 0}};
  }

  copy::View rows_;
  copy::View labels_;
  Type type_;
  double factor_;
};

// Few labels: each part of the rows gets float64 sums of its own, which are added up in order and
// rounded once. The parts go in waves, so that only one for each worker has its sums at a time.
void add_in_parts(const Adder& adder) {
  // A part has this many elements for each of its sums, which it has to clear and add up.
  constexpr int64_t kElementsPerSum = 16;
  constexpr int64_t kLeastPart = 2 * kGrainSize;  // Repays a parallel region.
  constexpr int64_t kMostParts = 128;
  // A page: within one, a core's prefetchers would take away another worker's sums.
  constexpr int64_t kMargin = 4096 / sizeof(double);

  const int64_t size = adder.labels * adder.width;
  const int64_t part = std::max(kLeastPart, size * kElementsPerSum);
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(adder.count * adder.width / part, 1, kMostParts)));
  const int64_t wave = parts == 1 ? 0 : std::min<int64_t>(parts, adder.workers());
  const int64_t pitch = size + kMargin;
  memory::Room room;
  auto* memory = room.take<double>((wave + 1) * pitch);
  const copy::Buffer total{reinterpret_cast<char*>(memory), Type::kF64, size};
  const copy::View result{adder.result.data, adder.result.type, {size_of(adder.result.type)}};
  copy::to_buffer(total, result, {size, 1, 1});
  if (parts == 1) adder.add({0, adder.count}, {0, adder.labels}, total.data, Type::kF64);
  for (int64_t first = 0; first < parts && parts > 1; first += wave) {
    const int64_t count = std::min(wave, parts - first);
    parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        double* sums = &memory[(i + 1) * pitch];
        std::fill_n(sums, size, -0.0);  // The one number that changes no other, not even -0.
        adder.add(Range{0, adder.count}.part(first + i, parts), {0, adder.labels},
                  reinterpret_cast<char*>(sums), Type::kF64);
      }
    });
    parallel_for(0, size, detail::Work(size, count), [&](int64_t begin, int64_t end) {
      for (int64_t i = 1; i <= count; ++i) {
        for (int64_t j = begin; j < end; ++j) memory[j] += memory[(i * pitch) + j];
      }
    });
  }
  copy::from_buffer(result, total, {size, 1, 1});
}

// Many labels: each row is added to the result itself, in order. Threads share out the labels.
void add_in_place(const Adder& adder) {
  // Every thread looks at every label, and half its guesses are wrong. Narrower rows are too little
  // work to make up for that.
  constexpr int64_t kLeastSharedBytes = 128;

  const bool shared =
      adder.has_dense_rows() && adder.width * size_of(adder.result.type) >= kLeastSharedBytes;
  const int64_t shares =
      shared ? std::clamp<int64_t>(adder.count * adder.width / kGrainSize, 1, adder.workers()) : 1;
  parallel_for(0, shares, 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      adder.add({0, adder.count}, Range{0, adder.labels}.part(i, shares), adder.result.data,
                adder.result.type);
    }
  });
}

bool has_few_labels(int64_t rows, int64_t width, int64_t labels) {
  constexpr int64_t kMostSums = 49152;  // Two sets of them in float64 take less than 1 MiB.
  return labels <= rows && labels * width <= kMostSums;
}

}  // namespace

// A row must fit a staging buffer. And in place, a half type would be rounded at every step.
bool can_add_by_label(int64_t rows, int64_t width, int64_t labels, Type type) {
  return width <= copy::kMostStaged && (!is_half(type) || has_few_labels(rows, width, labels));
}

void add_by_label(const Array& sums, const Array& labels, const Array& rows, double factor) {
  const Adder adder(sums, labels, rows, factor);
  has_few_labels(adder.count, adder.width, adder.labels) ? add_in_parts(adder)
                                                         : add_in_place(adder);
}

}  // namespace mylib::index
