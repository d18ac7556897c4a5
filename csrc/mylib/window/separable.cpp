// A tile goes through all its passes in scratch memory. The kernel wants many elements side by side
// across the dimension of a pass. So for a pass along the rows, the tile is turned on its side.
#include <algorithm>

#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"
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

// The pass along one dimension.
struct Stage {
  size_t dim;
  const Taps* taps;
  std::vector<float> floats;
  std::vector<int16_t> shorts;
  int64_t index_stride;
  bool is_turned = false;

  TapTable table(Type lanes) const {
    const void* weights = taps->weights.data();
    if (lanes != Type::kF64)
      weights = lanes == Type::kF32 ? floats.data() : static_cast<const void*>(shorts.data());
    return {taps->positions.data(),
            weights,
            taps->starts.empty() ? nullptr : taps->starts.data(),
            taps->slide,
            {0, taps->inputs},
            taps->counted};
  }
};

// Values, and their indices if there are any yet. Those lie like the values.
struct Layer {
  Box values;
  char* indices = nullptr;
};

class Pipeline {
 public:
  explicit Pipeline(const Separable& problem)
      : problem_(problem),
        lanes_(lanes_for(problem)),
        per_vector_(passes().vector_bytes / size_of(lanes_)),
        kernel_(passes().find(problem.rule, lanes_, problem.indices.present())),
        to_(Box::of(problem.to)),
        from_(Box::of(problem.from)),
        straight_(to_.order()),
        turned_(straight_) {
    if (problem.rule == Rule::kPick) to_.type = from_.type = lanes_;
    list_stages();
    choose_turn();
  }

  bool run() const {
    const auto footprint = [&](const Shape& outputs, const Shape& inputs) {
      return (problem_.indices.present() ? 4 : 2) * buffer_bytes(outputs, inputs);
    };
    const std::optional<Tiles> tiles = Tiles::cut(tiling(), footprint);
    if (!tiles) return false;
    tiles->share([&](int64_t begin, int64_t end) {
      memory::Room room;
      Buffers buffers{{Buffer(room), Buffer(room)}, {Buffer(room), Buffer(room)}};
      for (int64_t i = begin; i < end; ++i) run_tile((*tiles)[i], buffers);
    });
    return true;
  }

 private:
  struct Buffers {
    std::array<Buffer, 2> values;
    std::array<Buffer, 2> indices;
  };

  void list_stages() {
    int64_t index_stride = 1;
    for (size_t k = 0; k < problem_.taps.size(); ++k) {
      const Taps& taps = problem_.taps.rbegin()[static_cast<ptrdiff_t>(k)];
      // An index needs every dimension, and a divisor needs one.
      const bool is_needed = problem_.indices.present() || (k == 0 && problem_.divisor != 1);
      if (is_needed || !taps.change_nothing()) {
        Stage& stage = stages_.emplace_back(Stage{kRank - 1 - k, &taps, {}, {}, index_stride});
        if (lanes_ == Type::kF32) stage.floats.assign(taps.weights.begin(), taps.weights.end());
        if (problem_.rule == Rule::kByteSum)
          stage.shorts.assign(taps.weights.begin(), taps.weights.end());
      }
      index_stride *= taps.inputs;
    }
    // Ties and the rounding of bytes need the rows first. Other tiles are turned while smallest.
    if (problem_.rule == Rule::kSum || problem_.rule == Rule::kPick) {
      std::ranges::stable_partition(stages_, [](const Stage& stage) {
        return stage.dim < kRank - 1 && stage.taps->outputs <= stage.taps->inputs;
      });
    }
  }

  // The innermost dimensions go outermost: as many as it takes to fill a vector, if the others then
  // have a fair part of one. So images are turned by rows, and tiny planes as wholes.
  void choose_turn() {
    const auto size = [&](size_t d) { return std::min(to_.sizes[d], from_.sizes[d]); };
    const auto has_stage = [&](size_t d) {
      return std::ranges::count(stages_, d, &Stage::dim) > 0;
    };
    DimSet inner = 0;
    DimSet chosen = 0;
    int64_t run = 1;
    for (size_t k = 0; k < kRank && 2 * run <= per_vector_; run *= size(straight_[k++])) {
      inner |= only(straight_[k]);
      if (!has_stage(straight_[k]) || count_in(to_.sizes, ~inner) < per_vector_ / 4) continue;
      chosen = inner;
      std::ranges::rotate_copy(straight_, straight_.begin() + k + 1, turned_.begin());
    }
    for (Stage& stage : stages_) {
      stage.is_turned = contains(chosen, stage.dim);
      if (stage.is_turned) across_ = ~chosen;
    }
  }

  Tiling tiling() const {
    double work = 0;
    Shape sizes = from_.sizes;
    Shape halos{};
    for (const Stage& stage : stages_) {
      const Taps& taps = *stage.taps;
      const int64_t each =
          taps.starts.empty() ? taps.slide.count : std::ssize(taps.positions) / taps.outputs;
      const int64_t span = std::max(taps.reach({taps.outputs / 2, 1}).count, each);
      halos[stage.dim] = std::max<int64_t>(span - (taps.inputs / taps.outputs), 0);
      sizes[stage.dim] = taps.outputs;
      work += static_cast<double>(count_of(sizes)) *
              static_cast<double>(each + (stage.is_turned ? 6 : 1));
    }
    return {to_.sizes, from_.sizes,     halos,
            straight_, size_of(lanes_), detail::Work(work, size_of(lanes_), 0.125),
            across_};
  }

  // Whether a pass can read the input, or write the result, where it is.
  bool is_direct(const Box& box, const Stage& stage) const {
    if (box.type != lanes_ || stage.is_turned) return false;
    int64_t run = 1;
    for (const size_t d : straight_) {
      if (d == stage.dim || (box.sizes[d] > 1 && box.strides[d] != run)) break;
      run *= box.sizes[d];
    }
    return run >= per_vector_;
  }

  int64_t buffer_bytes(const Shape& outputs, const Shape& inputs) const {
    if (stages_.empty()) return 0;
    Box tile{nullptr, from_.type, inputs, from_.strides};
    int64_t most = is_direct(tile, stages_[0]) ? 0 : count_of(inputs);
    for (const Stage& stage : stages_) {
      tile.sizes[stage.dim] = outputs[stage.dim];
      if (!writes_result({nullptr, to_.type, outputs, to_.strides}, stage))
        most = std::max(most, count_of(tile.sizes));
    }
    return most * size_of(lanes_);
  }

  bool writes_result(const Box& result, const Stage& stage) const {
    return &stage == &stages_.back() && !problem_.indices.present() && is_direct(result, stage);
  }

  Box indices_of(const Layer& layer) const {
    return {layer.indices, lanes_ == Type::kF32 ? Type::kI32 : Type::kI64, layer.values.sizes,
            layer.values.strides};
  }

  void run_tile(const Tile& tile, Buffers& buffers) const {
    Tile reach = tile;
    for (const Stage& stage : stages_) reach[stage.dim] = stage.taps->reach(tile[stage.dim]);
    const Box result = to_.part(tile);
    const int64_t bytes = buffer_bytes(result.sizes, sizes_of(reach));
    size_t turn = 0;
    const auto spare = [&](const Shape& sizes, const Order& order, bool with_indices) {
      turn = 1 - turn;
      const auto in = [&](Buffer& buffer) {
        buffer.reserve(bytes);
        return buffer.dense(lanes_, sizes, order);
      };
      return Layer{in(buffers.values[turn]),
                   with_indices ? in(buffers.indices[turn]).data : nullptr};
    };

    Layer layer{from_.part(reach)};
    const Order* order = nullptr;  // Until the tile is in a buffer.
    for (const Stage& stage : stages_) {
      const Order& wanted = stage.is_turned ? turned_ : straight_;
      if (order == nullptr ? !is_direct(layer.values, stage) : order != &wanted) {
        const Layer moved = spare(layer.values.sizes, wanted, layer.indices != nullptr);
        move(moved.values, layer.values);
        if (layer.indices != nullptr) move(indices_of(moved), indices_of(layer));
        layer = moved;
      }
      order = &wanted;
      Shape sizes = layer.values.sizes;
      sizes[stage.dim] = tile[stage.dim].count;
      const Layer next = writes_result(result, stage)
                             ? Layer{result}
                             : spare(sizes, wanted, problem_.indices.present());
      run_stage(stage, wanted, next, layer, tile[stage.dim], reach[stage.dim].first);
      layer = next;
    }
    if (layer.values.data != result.data) move(result, layer.values);
    if (layer.indices != nullptr) move(Box::of(problem_.indices).part(tile), indices_of(layer));
  }

  void run_stage(const Stage& stage, const Order& order, const Layer& to, const Layer& from,
                 Span windows, int64_t origin) const {
    // The first is dense, and the others follow the order of memory.
    loop::Dims<2> dims;
    dims.reserve(kRank + 1);
    dims.push_back({1, {size_of(lanes_), size_of(lanes_)}});
    for (const size_t d : order) {
      if (d != stage.dim && to.values.sizes[d] > 1)
        dims.push_back({to.values.sizes[d], {to.values.step(d), from.values.step(d)}});
    }
    loop::merge(dims);
    loop::pad(dims, 2);
    Pass pass{.taps = stage.table(lanes_),
              .windows = windows,
              .origin = origin,
              .to_stride = to.values.step(stage.dim),
              .from_stride = from.values.step(stage.dim),
              .width = dims[0].size,
              .rows = dims[1].size,
              .to_pitch = dims[1].stride[0],
              .from_pitch = dims[1].stride[1],
              .divisor = &stage == &stages_.back() ? problem_.divisor : 1,
              .precision = stage.taps->precision,
              .index_stride = stage.index_stride};
    const auto run_at = [&](const loop::Offsets<2>& at, int64_t /*width*/, int64_t /*rows*/) {
      pass.to = to.values.data + at[0];
      pass.from = from.values.data + at[1];
      pass.to_indices = to.indices == nullptr ? nullptr : to.indices + at[0];
      pass.from_indices = from.indices == nullptr ? nullptr : from.indices + at[1];
      pass.width >= per_vector_ ? kernel_(pass) : run_narrow(pass);
    };
    loop::for_each_tile(dims, 0, loop::count(dims), run_at);
  }

  // Few elements lie side by side. A whole vector is computed all the same, and the next window
  // overwrites what is too much. Windows that slide over a long row can fill it together.
  void run_narrow(Pass pass) const {
    const Slide& slide = pass.taps.slide;
    const int64_t width = std::exchange(pass.width, per_vector_);
    const int64_t end = pass.windows.first + pass.windows.count;
    const int64_t last_start =
        pass.taps.input.count - 1 - ((slide.count - 1) * slide.dilation) + slide.padding;
    const int64_t first_whole =
        std::max(pass.windows.first, detail::ceil_div(slide.padding, slide.stride));
    const int64_t whole =
        std::min(end, last_start < 0 ? 0 : (last_start / slide.stride) + 1) - first_whole;
    const bool can_step =
        slide.stride == 1 || (slide.stride == 2 && width == 1 && is_floating(lanes_));
    const bool is_dense =
        pass.from_stride == width * size_of(lanes_) && pass.to_stride == pass.from_stride;
    if (pass.taps.starts != nullptr || !can_step || !is_dense || whole * width < per_vector_ ||
        (width > 1 && pass.to_indices != nullptr))
      return kernel_(pass);
    for (int64_t row = 0; row < pass.rows; ++row) {
      const auto run_part = [&](Span windows, bool together) {
        Pass part = pass;
        const int64_t to =
            (row * pass.to_pitch) + ((windows.first - pass.windows.first) * pass.to_stride);
        part.windows = windows;
        part.rows = 1;
        part.to += to;
        part.from += row * pass.from_pitch;
        if (part.to_indices != nullptr) part.to_indices += to;
        if (part.from_indices != nullptr) part.from_indices += row * pass.from_pitch;
        if (together) {
          part.width = whole * width;
          part.step = slide.stride;
          part.index_step = slide.stride * pass.index_stride;
        }
        kernel_(part);
      };
      run_part({pass.windows.first, first_whole - pass.windows.first}, false);
      run_part({first_whole, 1}, true);
      run_part({first_whole + whole, end - first_whole - whole}, false);
    }
  }

  const Separable& problem_;
  Type lanes_;
  int64_t per_vector_;
  Passes::Kernel kernel_;
  Box to_;
  Box from_;
  Order straight_;
  Order turned_;
  DimSet across_ = 0;  // What lies side by side in a turned tile.
  std::vector<Stage> stages_;
};

}  // namespace

bool run(const Separable& problem) { return Pipeline(problem).run(); }

}  // namespace mylib::window
