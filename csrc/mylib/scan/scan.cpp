// Rows are taken in bands, a tile of steps at a time. An array that a kernel cannot use where it
// lies goes through a buffer.
#include "mylib/scan/scan.h"

#include <cstring>

#include "mylib/copy/copy.h"
#include "mylib/loop/tiles.h"
#include "mylib/memory/room.h"
#include "mylib/parallel/parallel.h"

namespace mylib::scan {
namespace {

using detail::ceil_div;

// Which of a dimension's strides. Here they are in elements.
constexpr size_t kValues = 0;
constexpr size_t kInput = 1;

// The steps of a tile that a kernel takes along its rows. The order of a sum depends on it.
constexpr int64_t kStepsAlong = 1024;

// Threads that took fewer columns each would write to the same cache lines.
constexpr int64_t kNarrowestShare = 64;

Type kernel_type(Type type, Rule rule) {
  if (type == Type::kF64) return type;
  const bool is_extreme = rule == Rule::kMaximum || rule == Rule::kMinimum;
  return is_floating(type) || (is_extreme && fits_float(type)) ? Type::kF32 : Type::kI64;
}

class Scan {
 public:
  Scan(const Problem& problem, Rule rule)
      : problem_(problem),
        type_(kernel_type(problem.values.type, rule)),
        kernels_(kernels_for()(rule, type_)),
        is_costly_(rule == Rule::kLogSumExp) {
    for (size_t d = problem.input.sizes.size(); d-- > 0;) {
      (d == problem.dim ? along_ : kept_.emplace_back()) = {
          problem.input.sizes[d], {problem.values.strides[d], problem.input.strides[d]}};
    }
    loop::simplify(kept_);
    loop::widen_boxes(kept_);
    work_ = detail::Work(loop::count(kept_), along_.size, is_costly_ ? 4 : 2);
    const bool are_wide = kept_[0].size >= kMostLanes && (is_column(kValues) || is_column(kInput));
    across_ = are_wide || (kept_[0].size * kept_[1].size >= (is_costly_ ? 1 : 4) * kMostLanes &&
                           along_.size < kernels_.long_row);
    make_bands(most_rows());
    steps_ = std::min(along_.size, across_ ? copy::kMostStaged / band_rows() : kStepsAlong);
  }

  // Whether the input is dense in neither direction of a tile, but in a third. A copy then finds a
  // better way to read it.
  bool is_crosswise() const {
    const auto is_dense = [](const loop::Dim<2>& dim) {
      return dim.size > 1 && dim.stride[kInput] == 1;
    };
    return std::any_of(kept_.begin() + 1, kept_.end(), is_dense) && !is_dense(kept_[0]) &&
           !is_dense(along_);
  }

  void run() const {
    const int64_t tiles = ceil_div(along_.size, steps_);
    const int64_t workers = detail::workers_for(work_);
    // Sharing a row takes a second pass over it, and so pays only for more work.
    const int64_t sharers = detail::workers_for(detail::Work(work_.elements / 8));
    if (!across_ && kernels_.total != nullptr && 2 * bands_ <= sharers) {
      for (int64_t band = 0; band < bands_; ++band) share_rows(band, tiles);
      return;
    }
    if (would_interleave(workers)) return share_steps(tiles, std::min(sharers, tiles));
    const bool share_lines = run_of_a_thread(std::min(workers, bands_)) < kNarrowestShare / 2;
    parallel_for(0, bands_, share_lines ? detail::Work(0) : work_,
                 [&](int64_t first, int64_t last) {
                   const Buffers buffers(*this);
                   for (int64_t band = first; band < last; ++band)
                     run_tiles(band, {0, tiles}, buffers);
                 });
  }

 private:
  struct Buffers {
    memory::Room room;
    char* states;
    char* input;
    char* values;
    char* indices;

    explicit Buffers(const Scan& scan)
        : states(room.take(scan.states_size())),
          input(take(scan)),
          values(take(scan)),
          indices(take(scan)) {}
    char* take(const Scan& scan) {
      return room.take(((scan.band_rows() * scan.steps_) + kMostLanes) * int64_t{sizeof(double)});
    }
  };

  bool is_column(size_t array) const {
    return 0 < kept_[0].stride[array] && kept_[0].stride[array] < along_.stride[array];
  }
  int64_t band_rows() const { return extent_[0] * extent_[1]; }

  int64_t states_size() const { return (band_rows() + kMostLanes) * kStateBytes; }

  // How many values in a row each thread would write, if so many took bands.
  int64_t run_of_a_thread(int64_t workers) const {
    const auto& outermost = kept_.back().size > 1 ? kept_.back() : kept_[0];
    return outermost.stride[kValues] * ceil_div(outermost.size, workers);
  }

  // Whether threads that took bands would write short runs of memory in turn. A core reads ahead
  // into its neighbour's run, and the two then fight over those lines.
  bool would_interleave(int64_t workers) const {
    constexpr int64_t kShortRun = int64_t{16} << 10;
    constexpr int64_t kMostNoted = int64_t{512} << 10;  // Bytes of states, for each thread.
    return across_ && !is_costly_ && is_column(kValues) && bands_ > 1 &&
           run_of_a_thread(workers) * problem_.values.item_size < kShortRun &&
           loop::count(kept_) <= along_.stride[kValues] && bands_ * states_size() <= kMostNoted;
  }

  int64_t most_rows() const {
    constexpr int64_t kWidest = 1024;       // Their states stay in L1.
    constexpr int64_t kWidestTurned = 128;  // A tile then has whole cache lines both ways.
    constexpr int64_t kLargePlane = 512;
    const int64_t width = kept_[0].size;
    int64_t most = copy::kMostStaged / std::min(along_.size, kStepsAlong);
    if (across_) {
      const bool as_they_lie = is_column(kValues) && is_column(kInput);
      const int64_t least =
          is_column(kValues) || is_column(kInput) ? kWidestTurned : 2 * kMostLanes;
      most = as_they_lie ? kWidest : std::clamp(most, least, kWidest);
    }
    // Planes go together only through the buffers.
    if (width * along_.size >= kLargePlane && (across_ ? width >= kMostLanes : !is_column(kValues)))
      most = std::min(most, width);
    // Each thread should get a band.
    const int64_t share = ceil_div(loop::count(kept_), detail::workers_for(work_));
    const int64_t together =
        is_column(kValues) ? std::min(along_.stride[kValues], kNarrowestShare) : 1;
    return std::min(most, std::max({share, together, across_ ? kMostLanes : 1}));
  }

  // Cuts are about even, and fall between cache lines where they can.
  void make_bands(int64_t most) {
    constexpr int64_t kLine = 16;
    bands_ = loop::count(kept_);
    for (size_t d = 0; d < extent_.size(); ++d) {
      const int64_t size = kept_[d].size;
      const int64_t even = ceil_div(size, ceil_div(size, most));
      extent_[d] = std::min({ceil_div(even, kLine) * kLine, most, size});
      most /= extent_[d];
      cuts_[d] = ceil_div(size, extent_[d]);
      bands_ = bands_ / size * cuts_[d];
    }
  }

  // A rehearsal writes only the states.
  void run_tiles(int64_t band, Range tiles, const Buffers& buffers, bool rehearses = false) const {
    const Kernel kernel = across_ ? kernels_.across : (rehearses ? kernels_.total : kernels_.along);
    std::array<int64_t, 2> extent = extent_;
    const loop::Offsets<2> corner = loop::locate_box(kept_, cuts_, extent, band);
    const int64_t rows = extent[0] * extent[1];
    const auto is_in_place = [&](const Array& array, size_t k) {
      const bool dense =
          across_ ? kept_[0].stride[k] == 1 && rows >= kMostLanes : along_.stride[k] == 1;
      return dense && extent[1] == 1 && array.type == type_;
    };
    const bool reads = is_in_place(problem_.input, kInput);
    const bool writes = !rehearses && is_in_place(problem_.values, kValues);
    for (int64_t first = tiles.start * steps_; first < std::min(tiles.stop * steps_, along_.size);
         first += steps_) {
      const int64_t steps = std::min(steps_, along_.size - first);
      const auto in_tile_order = [&](int64_t along, int64_t width, int64_t height) {
        return across_ ? std::array{width, height, along} : std::array{along, width, height};
      };
      const auto view = [&](const Array& array, size_t k) {
        const int64_t item = array.item_size;
        return copy::View{array.data + ((corner[k] + (first * along_.stride[k])) * item),
                          array.type,
                          in_tile_order(along_.stride[k] * item, kept_[0].stride[k] * item,
                                        kept_[1].stride[k] * item)};
      };
      const auto pitch = [&](bool in_place, size_t k) {
        if (in_place) return across_ ? along_.stride[k] : kept_[0].stride[k];
        return across_ ? rows : steps;
      };
      const copy::Extent box = in_tile_order(steps, extent[0], extent[1]);
      const copy::View input = view(problem_.input, kInput);
      const copy::View values = view(problem_.values, kValues);
      const copy::View indices = view(problem_.indices, kValues);
      if (!reads) {
        copy::to_buffer({buffers.input, type_, box[0]}, input, box);
        std::memset(buffers.input + (rows * steps * size_of(type_)), 0,
                    kMostLanes * sizeof(double));
      }
      kernel({reads ? input.data : buffers.input, pitch(reads, kInput),
              writes ? values.data : buffers.values,
              reinterpret_cast<int64_t*>(writes ? indices.data : buffers.indices),
              rehearses ? 0 : pitch(writes, kValues), rows, first, steps},
             buffers.states);
      if (writes || rehearses) continue;
      copy::from_buffer(values, {buffers.values, type_, box[0]}, box);
      if (problem_.indices.present())
        copy::from_buffer(indices, {buffers.indices, Type::kI64, box[0]}, box);
    }
  }

  // The totals of all tiles tell each thread the state to start from.
  void share_rows(int64_t band, int64_t tiles) const {
    const int64_t bytes = band_rows() * kStateBytes;
    memory::Room room;
    char* totals = room.take(tiles * bytes);
    parallel_for(0, tiles, work_, [&](int64_t first, int64_t last) {
      const Buffers buffers(*this);
      std::memset(buffers.states, 0, bytes);
      for (int64_t tile = first; tile < last; ++tile) {
        run_tiles(band, {tile, tile + 1}, buffers, /*rehearses=*/true);
        std::memcpy(totals + (tile * bytes), buffers.states, bytes);
      }
    });
    for (int64_t tile = 1; tile < tiles; ++tile)
      kernels_.append(totals + (tile * bytes), totals + ((tile - 1) * bytes), band_rows());
    parallel_for(0, tiles, work_, [&](int64_t first, int64_t last) {
      const Buffers buffers(*this);
      if (first > 0) std::memcpy(buffers.states, totals + ((first - 1) * bytes), bytes);
      run_tiles(band, {first, last}, buffers);
    });
  }

  // Threads first rehearse a band each, and note the states at which each of them will then take
  // over all the bands, for some of the steps.
  void share_steps(int64_t tiles, int64_t parts) const {
    memory::Room room;
    char* noted = room.take((parts - 1) * bands_ * states_size());
    const auto before = [&](int64_t part, int64_t band) {
      return noted + ((((part - 1) * bands_) + band) * states_size());
    };
    parallel_for(0, parts > 1 ? bands_ : 0, 1, [&](int64_t first, int64_t last) {
      const Buffers buffers(*this);
      for (int64_t band = first; band < last; ++band) {
        for (int64_t part = 1; part < parts; ++part) {
          run_tiles(band, Range{0, tiles}.part(part - 1, parts), buffers, /*rehearses=*/true);
          std::memcpy(before(part, band), buffers.states, states_size());
        }
      }
    });
    parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
      const Buffers buffers(*this);
      for (int64_t part = first; part < last; ++part) {
        for (int64_t band = 0; band < bands_; ++band) {
          if (part > 0) std::memcpy(buffers.states, before(part, band), states_size());
          run_tiles(band, Range{0, tiles}.part(part, parts), buffers);
        }
      }
    });
  }

  const Problem& problem_;
  Type type_;  // Of the elements that the kernels take.
  Kernels kernels_;
  bool is_costly_;  // Whether the arithmetic takes longer than the memory.
  loop::Dim<2> along_;
  loop::Dims<2> kept_;  // At least two.
  detail::Work work_{0};
  bool across_ = false;
  std::array<int64_t, 2> extent_{};  // Of a band, in the first two of `kept_`.
  std::array<int64_t, 2> cuts_{};
  int64_t bands_ = 0;
  int64_t steps_ = 0;  // Of a tile.
};

}  // namespace

void run(const Problem& problem, Rule rule) {
  const Scan scan(problem, rule);
  if (!scan.is_crosswise()) return scan.run();
  copy::copy_as({problem.values, problem.input});
  Scan({problem.values, problem.dim, problem.values, problem.indices}, rule).run();
}

}  // namespace mylib::scan
