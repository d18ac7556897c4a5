#include "mylib/window/stage.h"

#include <algorithm>
#include <functional>

#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"

namespace mylib::window {
namespace {

// The same pass, on elements that lie so many bytes further on.
Pass shifted(Pass pass, int64_t to, int64_t from) {
  pass.to += to;
  pass.from += from;
  if (pass.to_indices != nullptr) pass.to_indices += to;
  if (pass.from_indices != nullptr) pass.from_indices += from;
  return pass;
}

}  // namespace

Stage::Stage(const Passes& kernels, size_t dim, const Taps& taps, Rule rule, Type lanes,
             int64_t index_stride)
    : kernels_(&kernels),
      dim_(dim),
      taps_(&taps),
      rule_(rule),
      lanes_(lanes),
      per_vector_(kernels.per_vector(lanes)),
      index_stride_(index_stride) {
  if (rule == Rule::kSum || rule == Rule::kByteSum)
    weights_ = Weights(taps.weights, rule == Rule::kSum ? lanes : Type::kI16);
}

int64_t Stage::taps_per_window() const {
  return detail::ceil_div(std::ssize(taps_->positions), taps_->starts.empty() ? 1 : taps_->outputs);
}

void Stage::choose_way_along_rows(int64_t channels, int64_t rows, bool can_turn) {
  constexpr int64_t kFewRows = 8;  // They do not repay a table of shuffles.
  channels_ = channels;
  way_ = can_turn ? Way::kTurned : Way::kAcross;
  if (taps_->starts.empty()) {
    const Slide& slide = taps_->slide;
    const bool can_step =
        slide.stride == 1 || (slide.stride == 2 && channels == 1 && is_floating(lanes_));
    if (!can_step || (channels > 1 && index_stride_ != 0)) return;
    // A window at an edge takes as long as a vector of the others.
    const int64_t whole = whole_among({0, taps_->outputs}).count;
    const int64_t edges = (taps_->outputs - whole) * (slide.count + 2);
    if (whole > 0 && (!can_turn || edges * per_vector_ <= kTurnCost * whole * channels))
      way_ = Way::kSliding;
  } else if (is_floating(lanes_) && kernels_->shuffle != nullptr && rows >= kFewRows) {
    shuffles_ = Shuffles::of(*taps_, channels, lanes_, per_vector_);
    if (shuffles_) way_ = Way::kShuffled;
  }
}

Span Stage::whole_among(Span windows) const {
  const auto& [count, stride, padding, dilation] = taps_->slide;
  const int64_t starts = taps_->inputs + padding - ((count - 1) * dilation);
  const int64_t first = std::max(windows.first, detail::ceil_div(padding, stride));
  const int64_t end = std::min(windows.first + windows.count, detail::ceil_div(starts, stride));
  return (end - first) * channels_ >= per_vector_ ? Span{first, end - first} : Span{};
}

bool Stage::can_run_on(const Box& box, const Order& order, Span windows) const {
  if (box.type != lanes_ || way_ == Way::kTurned) return false;
  int64_t run = 1;
  for (const size_t d : order) {
    if (box.sizes[d] > 1 && box.strides[d] != run) break;
    if (d == dim_ && way_ != Way::kAcross)
      return way_ == Way::kShuffled || whole_among(windows).count > 0;
    if (d == dim_) break;
    run *= box.sizes[d];
  }
  return way_ == Way::kAcross && run >= per_vector_;
}

void Stage::run(const Layer& to, const Layer& from, const Order& order, Span windows,
                int64_t origin, double divisor, Fetcher* fetcher) const {
  loop::Dims<2> dims;
  dims.reserve(kRank + 1);
  dims.push_back(
      {1, {size_of(lanes_), size_of(lanes_)}});  // What merges with this lies side by side.
  for (const size_t d : order) {
    if (d == dim_) dims.push_back({.pinned = true});
    if (d != dim_ && to.values.sizes[d] > 1)
      dims.push_back({to.values.sizes[d], {to.values.step(d), from.values.step(d)}});
  }
  loop::merge(dims);
  std::erase_if(dims, std::mem_fn(&loop::Dim<2>::pinned));
  loop::pad(dims, 2);
  // Fewer elements than a vector are in buffers, where the next window overwrites what is too much.
  const Pass first{.taps = {taps_->positions.data(), weights_.data(),
                            taps_->starts.empty() ? nullptr : taps_->starts.data(), taps_->slide,
                            taps_->inputs, taps_->counted},
                   .windows = windows,
                   .origin = origin,
                   .to = to.values.data,
                   .from = from.values.data,
                   .to_stride = to.values.step(dim_),
                   .from_stride = from.values.step(dim_),
                   .width = std::max(dims[0].size, per_vector_),
                   .rows = dims[1].size,
                   .to_pitch = dims[1].stride[0],
                   .from_pitch = dims[1].stride[1],
                   .divisor = divisor,
                   .precision = taps_->precision,
                   .to_indices = to.indices,
                   .from_indices = from.indices,
                   .index_stride = index_stride_,
                   .fetcher = fetcher};
  const Span whole = way_ == Way::kSliding ? whole_among(windows) : Span{};
  loop::for_each_tile(
      dims, 0, loop::count(dims), [&](const loop::Offsets<2>& at, int64_t, int64_t) {
        const Pass pass = shifted(first, at[0], at[1]);
        if (way_ == Way::kShuffled)
          return kernels_->shuffle(pass, shuffles_->table(), rule_, lanes_);
        whole.count > 0 ? run_sliding(pass, whole) : kernels_->run(pass, rule_, lanes_);
      });
}

// The windows at the edges come first, from the outside in. Each fills a vector, which reaches
// towards the middle of the row, where it will be overwritten.
void Stage::run_sliding(const Pass& pass, Span whole) const {
  const auto part = [&](Span windows, int64_t back) {
    Pass some =
        shifted(pass, ((windows.first - pass.windows.first) * pass.to_stride) - back, -back);
    some.windows = windows;
    return some;
  };
  kernels_->run(part({pass.windows.first, whole.first - pass.windows.first}, 0), rule_, lanes_);
  for (int64_t i = pass.windows.first + pass.windows.count; i-- > whole.first + whole.count;)
    kernels_->run(part({i, 1}, (per_vector_ - channels_) * size_of(lanes_)), rule_, lanes_);
  Pass middle = part({whole.first, 1}, 0);
  middle.width = whole.count * channels_;
  middle.step = taps_->slide.stride;
  middle.index_step = middle.step * index_stride_;
  kernels_->run(middle, rule_, lanes_);
}

}  // namespace mylib::window
