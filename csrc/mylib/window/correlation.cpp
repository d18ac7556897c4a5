// A correlation is one pass, whose taps are offsets in a tile of the input that has its padding.
#include "mylib/window/correlation.h"

#include <algorithm>
#include <cstring>

#include "mylib/base/divide.h"
#include "mylib/window/lookahead.h"
#include "mylib/window/tiles.h"

namespace mylib::window {
namespace {

// A blur has the same weights for each channel. If those are interleaved, a row of pixels is then
// one row of numbers, whose taps lie further apart.
Correlation with_channels_in_rows(Correlation problem) {
  const int64_t channels = problem.to.sizes[kChannel];
  const auto is_interleaved = [&](const Box& box) {
    return box.sizes[kChannel] == channels && box.strides[kChannel] == 1 &&
           box.strides[kColumn] == channels;
  };
  const auto repeats = [&](const std::vector<double>& all) {
    return std::equal(all.begin() + (std::ssize(all) / channels), all.end(), all.begin());
  };
  if (!is_interleaved(problem.to) || !is_interleaved(problem.from) ||
      problem.strides[kColumn] != 1 || !repeats(problem.weights) || !repeats(problem.biases))
    return problem;
  for (Box* box : {&problem.to, &problem.from}) {
    box->sizes[kColumn] *= std::exchange(box->sizes[kChannel], 1);
    box->strides[kColumn] = 1;
  }
  for (Shape& offset : problem.offsets) offset[kColumn] *= channels;
  return problem;
}

class Correlator {
 public:
  explicit Correlator(Correlation problem)
      : problem_(with_channels_in_rows(std::move(problem))),
        lanes_(lanes_of(problem_.to.type)),
        per_vector_(kernels_.per_vector(lanes_)),
        weights_(problem_.weights, lanes_) {
    for (size_t d = 0; d < kRank && !problem_.offsets.empty(); ++d) {
      const auto [low, high] =
          std::ranges::minmax(problem_.offsets, {}, [d](const Shape& at) { return at[d]; });
      spans_[d] = {low[d], high[d] - low[d]};
    }
  }

  bool run() const {
    const Box& to = problem_.to;
    Shape halos = sizes_of(spans_);
    halos[kChannel] = 0;
    Tile whole;
    std::ranges::transform(to.sizes, whole.begin(), [](int64_t size) { return Span{0, size}; });
    const Tiling tiling{
        to.sizes,
        sizes_of(reach(whole)),
        halos,
        to.order(),
        size_of(lanes_),
        detail::Work(count_of(to.sizes), problem_.offsets.size() + 2, size_of(lanes_), 0.125),
        Lookahead::pays(to, problem_.from)};
    const std::optional<Tiles> tiles =
        Tiles::cut(tiling, [&](const Shape& outputs, const Shape& inputs) {
          return (count_of(outputs) + count_of(inputs)) * size_of(lanes_);
        });
    if (!tiles) return false;
    tiles->share([&](int64_t begin, int64_t end) {
      memory::Room room;
      Buffers buffers{Buffer(room), Buffer(room), {}, {}};
      for (int64_t i = begin; i < end; ++i) {
        if (tiling.looks_ahead && i + 1 < end) {
          const Tile next = (*tiles)[i + 1];
          buffers.lookahead.aim_at({problem_.from.part(within_input(reach(next))), to.part(next)});
        }
        run_apart_from_edges((*tiles)[i], kSlice, buffers);
      }
    });
    return true;
  }

 private:
  struct Buffers {
    Buffer input;
    Buffer output;
    std::vector<int32_t> positions;
    Lookahead lookahead;
  };

  Tile reach(const Tile& tile) const {
    Tile read;
    for (size_t d = 0; d < kRank; ++d) {
      read[d] = {(tile[d].first * problem_.strides[d]) + spans_[d].first,
                 ((tile[d].count - 1) * problem_.strides[d]) + spans_[d].count + 1};
    }
    const int64_t first = first_input_of(tile[kChannel].first);
    read[kChannel] = {first, first_input_of(tile[kChannel].first + tile[kChannel].count - 1) +
                                 problem_.fan_in - first};
    return read;
  }

  Tile within_input(Tile read) const {
    for (size_t d = 0; d < kRank; ++d) {
      const int64_t size = problem_.from.sizes[d];
      const int64_t first = std::clamp<int64_t>(read[d].first, 0, size);
      read[d] = {first, std::clamp(read[d].first + read[d].count, first, size) - first};
    }
    return read;
  }

  int64_t first_input_of(int64_t channel) const {
    return channel / problem_.fan_out * problem_.fan_in;
  }

  bool is_direct(const Box& box) const { return box.type == lanes_ && box.strides[kColumn] == 1; }

  // The input where it is, if the kernel can read it there, and else a padded copy.
  Box input_of(const Tile& read, bool must_copy, Buffer& buffer) const {
    const Tile inside = within_input(read);
    Tile in_copy;
    double extent = 0;
    for (size_t d = 0; d < kRank; ++d) {
      in_copy[d] = {inside[d].first - read[d].first, inside[d].count};
      extent +=
          static_cast<double>(spans_[d].count) * static_cast<double>(problem_.from.strides[d]);
    }
    const bool is_padded = sizes_of(inside) != sizes_of(read);
    if (!must_copy && !is_padded && is_direct(problem_.from) && extent < 0x1p31)
      return problem_.from.part(read);
    const Box copy = buffer.dense(lanes_, sizes_of(read), kPlanar);
    if (is_padded) std::memset(copy.data, 0, count_of(copy.sizes) * size_of(lanes_));
    if (count_of(sizes_of(inside)) > 0) move(copy.part(in_copy), problem_.from.part(inside));
    return copy;
  }

  // Only the results near an edge need a padded copy. So they become tiles of their own, along
  // `dim` and those after it, where they are few.
  void run_apart_from_edges(Tile tile, size_t dim, Buffers& buffers) const {
    constexpr int64_t kManyTimes = 4;
    if (dim == kRank || !is_direct(problem_.from)) return run_tile(tile, buffers);
    const int64_t stride = problem_.strides[dim];
    const Span read = reach(tile)[dim];
    const auto edge = [&](int64_t outside) {
      return outside <= 0
                 ? 0
                 : std::max(detail::ceil_div(outside, stride), dim == kColumn ? per_vector_ : 1);
    };
    const int64_t head = edge(-read.first);
    const int64_t tail = edge(read.first + read.count - problem_.from.sizes[dim]);
    if (kManyTimes * (head + tail) > tile[dim].count) return run_tile(tile, buffers);
    const auto [first, count] = tile[dim];
    tile[dim] = {first + head, count - head - tail};
    run_apart_from_edges(tile, dim + 1, buffers);
    for (const Span part : {Span{first, head}, Span{first + count - tail, tail}}) {
      tile[dim] = part;
      if (part.count > 0) run_tile(tile, buffers);
    }
  }

  void run_tile(const Tile& tile, Buffers& buffers) const {
    const Shape& strides = problem_.strides;
    const Tile read = reach(tile);
    const Box result = problem_.to.part(tile);
    const int64_t width = result.sizes[kColumn];
    // Short rows run as one, together with the halos between them, unless those are most of it.
    const bool are_joined = strides[kRow] == 1 && strides[kColumn] == 1 &&
                            width < 2 * per_vector_ &&
                            read[kColumn].count <= std::max(2 * width, per_vector_);
    const bool is_narrow = are_joined || width < per_vector_;
    const Box from = input_of(read, is_narrow, buffers.input);
    Box to = result;
    if (is_narrow || !is_direct(result)) {
      if (are_joined) to.sizes[kColumn] = read[kColumn].count;
      // In the order in which it is written, since a vector may reach past the end of a row.
      to = buffers.output.dense(lanes_, to.sizes, {kColumn, kRow, kSlice, kSample, kChannel});
      to.sizes = result.sizes;
    }
    buffers.positions.clear();
    for (const Shape& offset : problem_.offsets) {
      int64_t position = 0;
      for (size_t d = 0; d < kRank; ++d)
        position += (offset[d] - spans_[d].first) * from.strides[d];
      buffers.positions.push_back(static_cast<int32_t>(position));
    }
    const int64_t taps = std::ssize(buffers.positions);
    const int64_t rows = result.sizes[kRow];
    // The windows are the rows of the result. The kernel repeats them for each slice or sample.
    const auto [repeated, outer] =
        result.sizes[kSlice] > 1 ? std::pair(kSlice, kSample) : std::pair(kSample, kSlice);
    Pass pass{
        .taps = {.positions = buffers.positions.data(),
                 .weights = nullptr,
                 .slide = {taps, from.strides[kRow] * strides[kRow], 0, 0}},
        .windows = {0, are_joined ? 1 : rows},
        .to_stride = to.step(kRow),
        .from_stride = size_of(lanes_),
        .width = std::max(width + (are_joined ? (rows - 1) * to.strides[kRow] : 0), per_vector_),
        .step = strides[kColumn],
        .rows = result.sizes[repeated],
        .to_pitch = to.step(repeated),
        .from_pitch = from.step(repeated) * strides[repeated],
        .fetcher = buffers.lookahead.fetcher()};
    for (int64_t k = 0; k < result.sizes[kChannel]; ++k) {
      for (int64_t n = 0; n < result.sizes[outer]; ++n) {
        const int64_t channel = tile[kChannel].first + k;
        pass.taps.weights = weights_.data(channel * taps);
        pass.bias = problem_.biases.empty() ? 0 : problem_.biases[channel];
        pass.to = to.data + (n * to.step(outer)) + (k * to.step(kChannel));
        pass.from = from.data + (n * from.step(outer)) +
                    ((first_input_of(channel) - read[kChannel].first) * from.step(kChannel));
        kernels_.run(pass, Rule::kSum, lanes_);
      }
    }
    if (to.data != result.data) move(result, to);
  }

  const Passes& kernels_ = passes();
  Correlation problem_;
  Type lanes_;
  int64_t per_vector_;
  Weights weights_;
  Tile spans_{};  // From the least offset to the greatest.
};

}  // namespace

bool correlate(Correlation problem) { return Correlator(std::move(problem)).run(); }

}  // namespace mylib::window
