// A tile goes through all its passes in scratch memory. The first reads the input where it is, if
// it can, and the last writes the result.
#include <algorithm>
#include <functional>
#include <ranges>

#include "mylib/window/lookahead.h"
#include "mylib/window/stage.h"
#include "mylib/window/tiles.h"
#include "mylib/window/window.h"

namespace mylib::window {
namespace {

Type lanes_for(const Separable& problem) {
  const Type type = problem.from.type;
  if (problem.rule == Rule::kByteSum) return Type::kU8;
  if (problem.rule == Rule::kPick && size_of(type) <= 2)
    return size_of(type) == 1 ? Type::kU8 : Type::kI16;
  if (problem.rule == Rule::kMaximum && !problem.indices.present() && !is_floating(type) &&
      size_of(type) <= 2)
    return type == Type::kU8 ? type : Type::kI16;
  return fits_float(type) ? Type::kF32 : Type::kF64;
}

class Pipeline {
 public:
  explicit Pipeline(const Separable& problem)
      : problem_(problem),
        lanes_(lanes_for(problem)),
        to_(Box::of(problem.to)),
        from_(Box::of(problem.from)),
        straight_((count_of(from_.sizes) > count_of(to_.sizes) ? from_ : to_).order()) {
    if (problem.rule == Rule::kPick) to_.type = from_.type = lanes_;
    // A transposed input is no exception: the passes know of planes and of interleaved channels.
    const auto has_taps = [&](size_t d) { return d + problem.taps.size() >= kRank; };
    size_t next = kRank;
    for (size_t& d : straight_) d = has_taps(d) ? --next : d;
    list_stages();
    choose_ways();
  }

  bool run() const {
    const auto footprint = [&](const Shape& outputs, const Shape& inputs) {
      return (problem_.indices.present() ? 4 : 2) * buffer_bytes(outputs, inputs);
    };
    const Tiling plan = tiling();
    const std::optional<Tiles> tiles = Tiles::cut(plan, footprint);
    if (!tiles) return false;
    tiles->share([&](int64_t begin, int64_t end) {
      memory::Room room;
      Buffers buffers{{Buffer(room), Buffer(room)}, {Buffer(room), Buffer(room)}, {}};
      for (int64_t i = begin; i < end; ++i) {
        if (plan.looks_ahead && i + 1 < end) aim(buffers.lookahead, (*tiles)[i + 1]);
        run_tile((*tiles)[i], buffers);
      }
    });
    return true;
  }

 private:
  struct Buffers {
    std::array<Buffer, 2> values;
    std::array<Buffer, 2> indices;
    Lookahead lookahead;
  };

  void list_stages() {
    int64_t index_stride = problem_.indices.present() ? 1 : 0;
    size_t dim = kRank;
    for (const Taps& taps : std::views::reverse(problem_.taps)) {
      // An index needs every dimension, and a divisor needs one.
      if (index_stride != 0 || (dim == kRank && problem_.divisor != 1) || !taps.change_nothing())
        stages_.emplace_back(kernels_, dim - 1, taps, problem_.rule, lanes_, index_stride);
      index_stride *= taps.inputs;
      --dim;
    }
    // Ties and the rounding of bytes need the pass along the rows first. It is the dearest, so
    // otherwise it comes where the tile is smallest.
    if (problem_.rule == Rule::kSum || problem_.rule == Rule::kPick) {
      std::ranges::sort(stages_, std::greater(), [](const Stage& stage) {
        const bool shrinks = stage.taps().outputs <= stage.taps().inputs;
        return std::pair(shrinks && stage.dim() < kRank - 1, stage.dim());
      });
    }
    // So the rows of bytes that no window reads are dropped beforehand.
    if (problem_.rule == Rule::kByteSum && stages_.size() == 2)
      skipping_ = skipping(stages_[1].taps());
    if (skipping_) {
      stages_[1] = Stage(kernels_, kRank - 2, skipping_->then, problem_.rule, lanes_, 0);
      stages_.emplace(stages_.begin(), kernels_, kRank - 2, skipping_->picks, Rule::kPick, lanes_,
                      0);
    }
  }

  // To turn a tile, its innermost dimensions go outermost: as many as it takes to fill a vector, if
  // the others then have a fair part of one. So images are turned by rows, and tiny planes as
  // wholes.
  void choose_ways() {
    const int64_t per_vector = kernels_.per_vector(lanes_);
    DimSet inner = 0;
    std::vector<Stage*> narrow;
    int64_t run = 1;
    for (size_t k = 0; k < kRank && run < per_vector; ++k) {
      const size_t d = straight_[k];
      inner |= only(d);
      const int64_t rows = std::max(count_in(to_.sizes, ~inner), count_in(from_.sizes, ~inner));
      const bool can_turn = 4 * rows >= per_vector && 2 * run <= per_vector;
      for (Stage& stage : stages_) {
        if (stage.dim() != d) continue;
        if (narrow.empty()) stage.choose_way_along_rows(run, rows, can_turn);
        if (stage.way() == Way::kSliding || stage.way() == Way::kShuffled) {
          whole_ = stage.way() == Way::kShuffled ? inner : inner & ~only(d);
          return;
        }
        narrow.push_back(&stage);
        if (!can_turn) continue;
        for (Stage* each : narrow) each->turn();
        std::ranges::rotate_copy(straight_, straight_.begin() + k + 1, turned_.begin());
        across_ = ~inner;
      }
      run *= std::min(to_.sizes[d], from_.sizes[d]);
    }
  }

  Tiling tiling() const {
    double work = 0;
    Shape sizes = from_.sizes;
    Shape halos{};
    bool looks_ahead = Lookahead::pays(to_, from_);
    for (const Stage& stage : stages_) {
      const Taps& taps = stage.taps();
      const int64_t each = stage.taps_per_window();
      const int64_t span = std::max(taps.reach({taps.outputs / 2, 1}).count, each);
      halos[stage.dim()] = std::max<int64_t>(span - (taps.inputs / taps.outputs), 0);
      // It would fetch the rows that the taps skip.
      if (stage.dim() < kRank - 1 && 4 * each * taps.outputs < 3 * taps.inputs) looks_ahead = false;
      sizes[stage.dim()] = taps.outputs;
      work += static_cast<double>(count_of(sizes)) *
              static_cast<double>(each + (stage.way() == Way::kTurned ? kTurnCost : 1));
    }
    return {to_.sizes,   from_.sizes,     halos,
            straight_,   size_of(lanes_), detail::Work(work, size_of(lanes_), 0.125),
            looks_ahead, across_,         whole_};
  }

  // About how large each buffer is going to be.
  int64_t buffer_bytes(const Shape& outputs, const Shape& inputs) const {
    if (stages_.empty()) return 0;
    const auto middle = [&](const Stage& stage) {
      return Span{(to_.sizes[stage.dim()] - outputs[stage.dim()]) / 2, outputs[stage.dim()]};
    };
    Box tile{nullptr, from_.type, inputs, from_.strides};
    int64_t most =
        stages_[0].can_run_on(tile, straight_, middle(stages_[0])) ? 0 : count_of(inputs);
    for (const Stage& stage : stages_) {
      const size_t d = stage.dim();
      tile.sizes[d] = (outputs[d] * stage.taps().outputs) / to_.sizes[d];
      if (!writes_result({nullptr, to_.type, outputs, to_.strides}, stage, middle(stage)))
        most = std::max(most, count_of(tile.sizes));
    }
    return most * size_of(lanes_);
  }

  bool writes_result(const Box& result, const Stage& stage, Span windows) const {
    return &stage == &stages_.back() && !problem_.indices.present() &&
           stage.can_run_on(result, straight_, windows);
  }

  Box indices_of(const Layer& layer) const {
    return {layer.indices, lanes_ == Type::kF32 ? Type::kI32 : Type::kI64, layer.values.sizes,
            layer.values.strides};
  }

  // What each stage gives for a tile, where its input starts, and what the first of them reads.
  struct Route {
    std::array<Span, kRank> windows;
    std::array<int64_t, kRank> origins;
    Tile reach;
  };

  Route route_to(const Tile& tile) const {
    Route route{{}, {}, tile};
    for (size_t k = stages_.size(); k-- > 0;) {
      const Taps& taps = stages_[k].taps();
      Span& span = route.reach[stages_[k].dim()];
      route.windows[k] = span;
      span = stages_[k].way() == Way::kShuffled ? Span{0, taps.inputs} : taps.reach(span);
      route.origins[k] = span.first;
    }
    return route;
  }

  void aim(Lookahead& lookahead, const Tile& tile) const {
    lookahead.aim_at({from_.part(route_to(tile).reach), to_.part(tile),
                      problem_.indices.present() ? Box::of(problem_.indices).part(tile) : Box{}});
  }

  void run_tile(const Tile& tile, Buffers& buffers) const {
    const auto [windows, origins, reach] = route_to(tile);
    const Box result = to_.part(tile);
    const int64_t bytes = buffer_bytes(result.sizes, sizes_of(reach));
    size_t side = 0;
    const auto spare = [&](const Shape& sizes, const Order& order, bool with_indices) {
      side = 1 - side;
      const auto in = [&](Buffer& buffer) {
        buffer.reserve(bytes);
        return buffer.dense(lanes_, sizes, order);
      };
      return Layer{in(buffers.values[side]),
                   with_indices ? in(buffers.indices[side]).data : nullptr};
    };

    Layer layer{from_.part(reach)};
    const Order* order = nullptr;  // Until the tile is in a buffer.
    for (size_t k = 0; k < stages_.size(); ++k) {
      const Stage& stage = stages_[k];
      const Order& wanted = stage.way() == Way::kTurned ? turned_ : straight_;
      if (order == nullptr ? !stage.can_run_on(layer.values, wanted, windows[k])
                           : order != &wanted) {
        const Layer moved = spare(layer.values.sizes, wanted, layer.indices != nullptr);
        move(moved.values, layer.values);
        if (layer.indices != nullptr) move(indices_of(moved), indices_of(layer));
        layer = moved;
      }
      order = &wanted;
      Shape sizes = layer.values.sizes;
      sizes[stage.dim()] = windows[k].count;
      const Layer next = writes_result(result, stage, windows[k])
                             ? Layer{result}
                             : spare(sizes, wanted, problem_.indices.present());
      stage.run(next, layer, wanted, windows[k], origins[k],
                k + 1 == stages_.size() ? problem_.divisor : 1, buffers.lookahead.fetcher());
      layer = next;
    }
    if (layer.values.data != result.data) move(result, layer.values);
    if (layer.indices != nullptr) move(Box::of(problem_.indices).part(tile), indices_of(layer));
  }

  const Passes& kernels_ = passes();
  const Separable& problem_;
  Type lanes_;
  Box to_;
  Box from_;
  Order straight_;  // That of the larger array, so that it is the other one that is rearranged.
  Order turned_{};
  DimSet across_ = 0;  // What lies side by side in a turned tile.
  DimSet whole_ = 0;   // What must not be cut.
  std::optional<Skipping> skipping_;
  std::vector<Stage> stages_;
};

}  // namespace

bool run(const Separable& problem) { return Pipeline(problem).run(); }

}  // namespace mylib::window
