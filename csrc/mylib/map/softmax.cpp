// Cuts lines into tiles. A kernel reads those where they lie if it can, and otherwise from buffers
// that copy/ converts or transposes: a short row then becomes a column, with a lane to itself.
#include "mylib/map/softmax.h"

#include <algorithm>
#include <cstring>

#include "mylib/copy/copy.h"
#include "mylib/map/kernels/lines.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::map {
namespace {

constexpr int64_t kShortestRow = 32;
// Of a staged tile in each array, to stay in L1, and at the very most.
constexpr int64_t kUsualTileBytes = 8192;
constexpr int64_t kMostTileBytes = int64_t{192} << 10;

class Tiling {
 public:
  explicit Tiling(const Lines& lines) : lines_(lines) {
    const int64_t strip = kWidestStrip / lane_;
    const bool strip_fits = lines.length * kWidestStrip <= kMostTileBytes;
    const bool converts = lines.type != work_;
    as_rows_ = lines.length >= kShortestRow && (lines.inner < strip || (converts && !strip_fits));
    is_staged_ = converts || (as_rows_ ? lines.inner > 1 : lines.inner < strip);
    has_strip_ = !as_rows_ && strip_fits;

    // Lines that lie side by side share cache lines, so a tile takes many of them.
    const int64_t line_bytes = lines.length * lane_;
    const int64_t most = std::max<int64_t>(kMostTileBytes / line_bytes, 1);
    int64_t count = (is_staged_ ? 1 : 16) * kUsualTileBytes / line_bytes;
    count = as_rows_
                ? std::clamp(count, std::min({lines.inner, strip, most}), std::max(count, strip))
                : std::max(count - (count % strip), strip);
    across_ = std::min(count, lines.inner);
    outers_ = as_rows_ || is_staged_ ? std::min(count / across_, lines.outer) : 1;
    // A last tile of columns that are read in place takes the rest, since it needs a whole strip.
    cuts_ = is_staged_ ? detail::ceil_div(lines.inner, across_) : lines.inner / across_;
  }

  bool fits() const { return !is_staged_ || lines_.length * lane_ <= kMostTileBytes; }
  int64_t count() const { return cuts_ * detail::ceil_div(lines_.outer, outers_); }

  void run(int64_t first, int64_t last) const {
    const LineKernels& kernels = line_kernels()[static_cast<size_t>(lines_.rule)][index_of(work_)];
    const auto kernel = as_rows_ ? kernels.rows : kernels.columns;
    memory::Scratch scratch;
    const bool needs_strip = has_strip_ && inputs_ == 1;
    char* strip = needs_strip ? scratch.take(lines_.length * kWidestStrip) : nullptr;
    std::array<char*, 3> buffers{};
    for (size_t k = 0; k <= inputs_ && is_staged_; ++k) {
      const int64_t bytes = (lines_.length * across_ * outers_ * lane_) + kWidestStrip;
      buffers[k] = scratch.take(bytes);
      if (!as_rows_) std::memset(buffers[k], 0, bytes);  // A strip may read beyond the tile.
    }
    for (int64_t index = first; index < last; ++index) {
      const int64_t cut = index % cuts_;
      const int64_t outer = index / cuts_ * outers_;
      const int64_t across = cut + 1 < cuts_ ? across_ : lines_.inner - (cut * across_);
      const int64_t outers = std::min(outers_, lines_.outer - outer);
      const int64_t at = ((outer * lines_.length * lines_.inner) + (cut * across_)) * item_;
      const std::array<const char*, 2> in{lines_.in[0] + at, lines_.in[inputs_ - 1] + at};
      if (!is_staged_) {
        kernel({in, lines_.out + at, lines_.length, across * outers, lines_.inner * item_, strip});
        continue;
      }
      for (size_t k = 0; k < inputs_; ++k) move(in[k], buffers[k], across, outers, true);
      kernel({{buffers[0], buffers[inputs_ - 1]},
              buffers[inputs_],
              lines_.length,
              across * outers,
              across * outers * lane_,
              strip});
      move(lines_.out + at, buffers[inputs_], across, outers, false);
    }
  }

 private:
  // Between an array and a buffer.
  void move(const char* array, char* buffer, int64_t across, int64_t outers, bool is_input) const {
    const int64_t length = lines_.length;
    const int64_t step = lines_.inner * item_;
    copy::View view{const_cast<char*>(array), lines_.type, {item_, length * step, step}};
    copy::Extent extent{across, outers, length};
    if (as_rows_) {
      view.strides = {step, item_, length * step};
      extent = lines_.inner == 1 ? copy::Extent{length * outers, 1, 1}
                                 : copy::Extent{length, across, outers};
    }
    const copy::Buffer dense{buffer, work_, extent[0]};
    is_input ? copy::to_buffer(dense, view, extent) : copy::from_buffer(view, dense, extent);
  }

  const Lines& lines_;
  size_t inputs_ = lines_.rule < LineRule::kSoftmaxGradient ? 1 : 2;
  Type work_ = is_half(lines_.type) ? Type::kF32 : lines_.type;
  int64_t item_ = size_of(lines_.type);
  int64_t lane_ = size_of(work_);
  bool as_rows_;
  bool is_staged_;
  bool has_strip_;
  // A tile has so many lines along the inner dimension, for each of some outer positions.
  int64_t across_;
  int64_t outers_;
  int64_t cuts_;  // Of the inner dimension.
};

}  // namespace

bool can_normalize(const Lines& lines) { return Tiling(lines).fits(); }

void normalize(const Lines& lines) {
  constexpr int kCostOfElement = 5;
  const Tiling tiling(lines);
  parallel_for(0, tiling.count(),
               detail::Work(lines.outer, lines.length, lines.inner, kCostOfElement),
               [&](int64_t first, int64_t last) { tiling.run(first, last); });
}

}  // namespace mylib::map
