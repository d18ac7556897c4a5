#include "mylib/order/rows.h"

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/loop/tiles.h"
#include "mylib/memory/room.h"
#include "mylib/parallel/parallel.h"

namespace mylib::order {
namespace {

using detail::ceil_div;
using detail::kCacheLine;

// Long rows cost little more than a read, so a second thread needs this many elements.
constexpr int64_t kLeastPart = 2 * kGrainSize;

}  // namespace

int64_t staged_pitch(int64_t elements, Type type) {
  const int64_t line = kCacheLine / size_of(type);
  return elements <= line ? elements : (ceil_div(elements, line) | 1) * line;
}

Rows::Rows(const Problem& problem, bool indexed)
    : data(problem.input.data), type(problem.input.type) {
  const Array& input = problem.input;
  const Array& results = problem.results();
  size_t placed = results.sizes.size();
  const auto next_result_stride = [&] {
    do --placed;
    while (placed == problem.axis || results.sizes[placed] == 1);
    return results.strides[placed];
  };
  along_.reserve(input.sizes.size() + 2);
  kept_.reserve(input.sizes.size() + 2);
  for (size_t d = input.sizes.size(); d-- > 0;) {
    if (input.sizes[d] == 1) continue;
    const int64_t stride = input.strides[d] * size_of(type);
    if (contains(problem.reduced, d)) {
      along_.push_back({input.sizes[d], {stride}});
    } else {
      kept_.push_back({input.sizes[d], {stride, next_result_stride()}});
    }
  }
  if (!indexed) loop::order(along_);
  loop::merge(along_);
  loop::simplify(kept_);
  length = loop::count(along_);
  count = loop::count(kept_);
  if (along_.empty()) along_.push_back({1, {size_of(type)}});
  loop::pad(along_, 2);
  loop::widen_boxes(kept_);
  group(1);
}

bool Rows::are_dense() const { return along_[1].size == 1 && along_[0].stride[0] == size_of(type); }

int64_t Rows::side_by_side() const {
  // Fewer do not fill the squares of a transposition, or use all of a line.
  const int64_t wanted = std::min<int64_t>(kCacheLine / size_of(type), 32);
  int64_t rows = 1;
  for (size_t d = 0; d < 2 && !are_dense(); ++d) {
    if (kept_[d].stride[0] >= along_[0].stride[0]) break;
    rows *= kept_[d].size;
  }
  return std::min(rows, wanted);
}

void Rows::group(int64_t most) {
  // Each thread should get a band, unless that would take columns from their neighbours.
  const int workers = detail::workers_for(detail::Work(count, length));
  if (most > 1 && workers > 1)
    most = std::min(most, std::max(ceil_div(count, workers), side_by_side()));
  bands_ = count;
  for (size_t d = 0; d < extent_.size(); ++d) {
    extent_[d] = std::clamp<int64_t>(most, 1, kept_[d].size);
    most /= extent_[d];
    cuts_[d] = ceil_div(kept_[d].size, extent_[d]);
    bands_ = bands_ / kept_[d].size * cuts_[d];
  }
}

Band Rows::band(int64_t index) const {
  std::array<int64_t, 2> extent = extent_;
  const auto [from, to] = loop::locate_box(kept_, cuts_, extent, index);
  return {from, to, extent[0], extent[1]};
}

Band Rows::row_of(const Band& band, int64_t row) const {
  loop::Offsets<2> offsets{band.from, band.to};
  loop::advance(offsets, kept_[0], row % band.width);
  loop::advance(offsets, kept_[1], row / band.width);
  return {offsets[0], offsets[1]};
}

void Rows::share(bool splits, detail::FunctionRef<void(int64_t, int64_t)> body) const {
  // With this many bands each, the last one leaves no worker idle for long.
  constexpr int64_t kBandsPerWorker = 4;
  const int64_t elements = band_rows() * length;
  if (splits && elements > kLeastPart) {
    const int64_t workers = worker_count();
    const bool even = bands_ % workers == 0 || bands_ >= kBandsPerWorker * workers;
    if (!even && count_parts(band(0)) > std::min(bands_, workers - 1)) return body(0, bands_);
  }
  // A short row is more work for each element than a sum.
  parallel_for(0, bands_, detail::Work(count, length, splits ? 1 : 4), body);
}

int64_t Rows::count_parts(const Band& band) const {
  const int64_t workers = detail::workers_for(detail::Work(band.rows(), length));
  return std::min({ceil_div(band.rows() * length, kLeastPart), workers, length});
}

// Covers the indices with the largest boxes that start at each, and copies those.
void Rows::stage(const Band& band, Range indices, char* to, int64_t element_step,
                 int64_t row_step) const {
  const int64_t item = size_of(type);
  using PerDim = std::array<int64_t, kMaxDims + 2>;
  PerDim sizes;
  PerDim from_strides;
  PerDim to_strides;
  for (int64_t first = indices.start; first < indices.stop;) {
    size_t rank = 0;
    const auto add = [&](int64_t size, int64_t from_bytes, int64_t to_stride) {
      sizes[rank] = size;
      from_strides[rank] = from_bytes / item;
      to_strides[rank++] = to_stride;
    };
    int64_t elements = 1;
    for (const loop::Dim<1>& dim : along_) {
      const int64_t size =
          std::min(dim.size - (first / elements % dim.size), (indices.stop - first) / elements);
      if (size > 1) add(size, dim.stride[0], elements * element_step);
      elements *= size;
      if (size < dim.size) break;
    }
    add(band.width, kept_[0].stride[0], row_step);
    add(band.height, kept_[1].stride[0], band.width * row_step);
    const loop::Sizes box(sizes.data(), rank);
    copy::rearrange(
        {{to, type, box, {to_strides.data(), rank}},
         {data + band.from + offset_of(first), type, box, {from_strides.data(), rank}}});
    to += elements * element_step * item;
    first += elements;
  }
}

int64_t Rows::buffer_size(int64_t rows, int64_t elements) const {
  return are_dense() ? 0 : rows * staged_pitch(elements, type) * size_of(type);
}

void Rows::read(const Band& band, Range indices, char* buffer, Piece body) const {
  if (are_dense()) {
    const char* start = data + (indices.start * size_of(type));
    return for_each_row(
        band, [&](int64_t row, int64_t from, int64_t) { body(row, start + from, indices); });
  }
  const int64_t pitch = staged_pitch(indices.stop - indices.start, type);
  stage(band, indices, buffer, 1, pitch);
  for (int64_t row = 0; row < band.rows(); ++row)
    body(row, buffer + (row * pitch * size_of(type)), indices);
}

void Rows::scan(const Band& band, Range indices, Piece body,
                detail::FunctionRef<bool()> more) const {
  constexpr int64_t kStagedBytes = int64_t{64} << 10;
  const int64_t piece = std::min(kLongestPiece, kStagedBytes / (band.rows() * size_of(type)));
  memory::Room room;
  char* buffer = room.take(buffer_size(band.rows(), piece));
  for (int64_t first = indices.start; first < indices.stop && more(); first += piece)
    read(band, {first, std::min(first + piece, indices.stop)}, buffer, body);
}

void Rows::read_across(const Band& band, char* buffer,
                       detail::FunctionRef<void(int64_t, const char*)> body) const {
  const int64_t item = size_of(type);
  const bool in_place = band.height == 1 && kept_[0].stride[0] == item;
  if (!in_place) stage(band, {0, length}, buffer, band.rows(), 1);
  for (int64_t i = 0; i < length; ++i)
    body(i, in_place ? data + band.from + offset_of(i) : buffer + (i * band.rows() * item));
}

}  // namespace mylib::order
