#include "mylib/reduce/pieces.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"
#include "mylib/reduce/plan.h"

namespace mylib::reduce {
namespace {

using Body = detail::FunctionRef<bool(const Piece&)>;

// Cuts a problem into boxes of its three innermost dimensions. A box is one piece, or one for each
// of its rows if those are long and can be read where they lie.
class Boxes {
 public:
  Boxes(const Problem& problem, Type type) : type_(type), dims_(element_dims(problem)) {
    // Staged boxes of this many elements stay in L1. The others need only repay a call.
    constexpr int64_t kStaged = kStagedElements / 2;
    constexpr int64_t kInPlace = kGrainSize / 2;
    constexpr int64_t kLongRow = 256;
    // An array that has to be transposed needs several rows in a box to fill its vectors.
    constexpr int64_t kLeastTransposed = 32;

    loop::pad(dims_, extent_.size());
    // 256 crops of 3 x 3 x 3 should be boxes of 256 x 3 x 3, and not 256 boxes.
    if (dims_[0].size * dims_[1].size * dims_[2].size < kLongRow) {
      const auto outer = std::span(dims_).subspan(2);
      std::swap(outer[0], *std::ranges::max_element(outer, {}, &loop::Dim<kOperands>::size));
    }
    add_side(problem.inputs[0], 0, type);
    add_side(problem.inputs[1], 1, type);
    add_side(problem.per_element[0], kPerElement, Type::kBool);
    const auto lies_across = [&](const Side& side) {
      return side.present && loop::compare(stride_of(side, 1), stride_of(side, 0)) < 0;
    };
    in_place_ = (dims_[0].size >= kLongRow || dims_[1].size == 1) &&
                std::ranges::all_of(sides_, [&](const Side& side) { return is_dense(side, 1); });
    int64_t room = in_place_ ? kInPlace : kStaged;
    const int64_t rows =
        std::ranges::any_of(sides_, lies_across) ? std::min(dims_[1].size, kLeastTransposed) : 1;
    for (size_t d = 0; d < extent_.size(); ++d) {
      extent_[d] = std::clamp<int64_t>(dims_[d].size, 1, d == 0 ? room / rows : room);
      room /= extent_[d];
      cuts_[d] = dims_[d].size <= extent_[d] ? std::min<int64_t>(dims_[d].size, 1)
                                             : detail::ceil_div(dims_[d].size, extent_[d]);
      count *= cuts_[d];
      elements *= extent_[d];
    }
    for (size_t d = extent_.size(); d < dims_.size(); ++d) count *= dims_[d].size;
  }

  int64_t count = 1;
  int64_t elements = 1;  // In a whole one.

  // Returns whether `body` has returned true.
  bool visit(int64_t index, int worker, Body body) const {
    Offsets offsets{};
    copy::Extent extent = extent_;
    for (size_t d = 0; d < extent.size() && index > 0; ++d) {
      const int64_t rest = index < cuts_[d] ? 0 : index / cuts_[d];
      const int64_t first = (index - (rest * cuts_[d])) * extent[d];
      loop::advance(offsets, dims_[d], first);
      extent[d] = std::min(extent[d], dims_[d].size - first);
      index = rest;
    }
    const Offsets outer = loop::locate(dims_, extent.size(), index);
    Views views{};
    for (size_t k = 0; k < views.size(); ++k) {
      if (!sides_[k].present) continue;
      views[k] = sides_[k].view;
      views[k].data += offsets[sides_[k].operand] + outer[sides_[k].operand];
    }
    return in_place_ ? row_by_row(views, extent, worker, body)
                     : staged(views, extent, worker, body);
  }

 private:
  struct Side {
    copy::View view;
    Type wanted;
    size_t operand;
    bool present;
  };
  using Views = std::array<copy::View, 3>;  // Two inputs and the output.

  void add_side(const Array& array, size_t operand, Type wanted) {
    const auto stride = [&](size_t d) { return dims_[d].stride[operand]; };
    sides_[std::min<size_t>(operand, 2)] = {
        {array.data, array.type, {stride(0), stride(1), stride(2)}},
        wanted,
        operand,
        array.present};
  }

  loop::Dim<1> stride_of(const Side& side, size_t d) const {
    return {dims_[d].size, {side.view.strides[d]}};
  }

  // Whether the first `rank` dimensions of a box lie in the array just as a piece has them.
  bool is_dense(const Side& side, size_t rank) const {
    if (!side.present) return true;
    int64_t bytes = size_of(side.wanted);
    for (size_t d = 0; d < rank; ++d) {
      if (dims_[d].size > 1 && side.view.strides[d] != bytes) return false;
      bytes *= dims_[d].size == extent_[d] || d + 1 == rank ? dims_[d].size : -1;
    }
    return side.view.type == side.wanted;
  }

  bool row_by_row(const Views& views, const copy::Extent& extent, int worker, Body body) const {
    for (int64_t plane = 0; plane < extent[2]; ++plane) {
      for (int64_t row = 0; row < extent[1]; ++row) {
        const auto at = [&](int k) {
          return views[k].data + (row * views[k].strides[1]) + (plane * views[k].strides[2]);
        };
        if (body({{at(0), at(1)}, type_, at(2), extent[0], worker})) return true;
      }
    }
    return false;
  }

  bool staged(const Views& views, const copy::Extent& extent, int worker, Body body) const {
    const int64_t size = extent[0] * extent[1] * extent[2];
    const size_t rank = extent[2] > 1 ? 3 : (extent[1] > 1 ? 2 : 1);
    memory::Scratch scratch;
    std::array<char*, 3> at{};
    for (size_t k = 0; k < at.size(); ++k) {
      at[k] = views[k].data;
      if (is_dense(sides_[k], rank)) continue;
      at[k] = scratch.take(size * size_of(sides_[k].wanted));
      if (k < 2) copy::to_buffer({at[k], type_, extent[0]}, views[k], extent);
    }
    const bool done = body({{at[0], at[1]}, type_, at[2], size, worker});
    if (at[2] != views[2].data)
      copy::from_buffer(views[2], {at[2], Type::kBool, extent[0]}, extent);
    return done;
  }

  Type type_;
  loop::Dims<kOperands> dims_;
  std::array<Side, 3> sides_{};
  bool in_place_;
  copy::Extent extent_{};
  std::array<int64_t, 3> cuts_{};
};

// Threads share out the boxes of all the arrays, by their elements. `grain` counts those.
bool any_box(std::span<const Boxes> arrays, int64_t grain, Body body) {
  int64_t total = 0;
  for (const Boxes& boxes : arrays) total += boxes.count * boxes.elements;
  std::atomic<bool> done = false;
  parallel_for(Range{0, total}, grain, [&](int worker, Range share) {
    int64_t origin = 0;
    for (const Boxes& boxes : arrays) {
      // The first box that starts at or after an element of the total.
      const auto box_at = [&](int64_t element) {
        return element <= origin
                   ? 0
                   : std::min(detail::ceil_div(element - origin, boxes.elements), boxes.count);
      };
      for (int64_t i = box_at(share.start), last = box_at(share.stop); i < last && !done; ++i) {
        if (boxes.visit(i, worker, body)) done = true;
      }
      origin += boxes.count * boxes.elements;
    }
  });
  return done;
}

}  // namespace

bool any_piece(std::span<const Problem> problems, detail::FunctionRef<Type(Type)> read_as,
               Body body) {
  std::vector<Boxes> arrays;
  arrays.reserve(problems.size());
  for (const Problem& problem : problems)
    arrays.emplace_back(problem, read_as(problem.inputs[0].type));
  // A check is so little work that a second thread needs this many elements to repay its waking.
  constexpr int64_t kGrain = 2 * kGrainSize;
  return any_box(arrays, kGrain, body);
}

void count_pieces(const Problem& problem, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const Piece&, Counters)> body) {
  // A worker has no more counters than this, 512 KiB, and this many elements for each, since it has
  // to clear them and add them up. Where that cannot be, one thread uses the result itself.
  constexpr int64_t kMostCounters = 65536;
  constexpr int64_t kElementsPerCounter = 4;
  // Beyond this many bins, two sets miss L1 so much less than four that they may as well wait more.
  constexpr int64_t kFewBins = 1024;

  const Boxes boxes(problem, read_as);
  const int64_t elements = boxes.count * boxes.elements;
  const int64_t most = std::min(kMostCounters, elements / kElementsPerCounter);
  const int64_t bins = std::ssize(counts);
  // An odd number of cache lines keeps the sets from looking alike to the core, which compares the
  // low bits of addresses. It also leaves a gap before another worker's memory.
  constexpr int64_t kLine = detail::kCacheLine / sizeof(int64_t);
  const int64_t pitch = ((detail::ceil_div(bins, kLine) + 1) | 1) * kLine;
  const int64_t wanted = bins <= kFewBins ? 4 : 2;
  const int64_t sets = bins * wanted <= most ? wanted : 1;
  const auto count_into = [&](const Piece& piece, int64_t* first) {
    Counters counters;
    for (int64_t k = 0; k < std::ssize(counters); ++k)
      counters[k] = first + ((k & (sets - 1)) * pitch);
    body(piece, counters);
    return false;
  };
  if (bins > most) {
    any_box({&boxes, 1}, elements,
            [&](const Piece& piece) { return count_into(piece, counts.data()); });
    return;
  }
  std::vector<std::vector<int64_t>> tables(worker_count());
  const int64_t grain = std::max(kGrainSize, bins * sets * kElementsPerCounter);
  any_box({&boxes, 1}, grain, [&](const Piece& piece) {
    std::vector<int64_t>& table = tables[piece.worker];
    table.resize(sets * pitch);
    return count_into(piece, table.data());
  });
  for (const std::vector<int64_t>& table : tables) {
    for (auto set = table.begin(); set != table.end(); set += pitch)
      std::transform(counts.begin(), counts.end(), set, counts.begin(), std::plus());
  }
}

}  // namespace mylib::reduce
