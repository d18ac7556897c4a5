// The pass along one dimension of a tile, and the ways in which its vectors are filled.
#pragma once

#include "mylib/window/box.h"
#include "mylib/window/shuffles.h"

namespace mylib::window {

// The kernel wants many elements side by side across the dimension. Along a row there are only the
// channels of a pixel, so other elements must take their place. No way changes a bit.
enum class Way : uint8_t {
  kAcross,
  kTurned,   // Other rows: the tile is transposed.
  kSliding,  // The next windows, whose taps are the same but shifted.
  kShuffled  // The next windows, whose taps are picked from a few vectors of the row.
};

inline constexpr int64_t kTurnCost = 8;  // Of a vector there and back, in taps.

// Values, and their indices if there are any yet. Those lie like the values.
struct Layer {
  Box values;
  char* indices = nullptr;
};

class Stage {
 public:
  // `index_stride` is 0 if no indices are wanted.
  Stage(const Passes& kernels, size_t dim, const Taps& taps, Rule rule, Type lanes,
        int64_t index_stride);

  size_t dim() const { return dim_; }
  const Taps& taps() const { return *taps_; }
  Way way() const { return way_; }
  int64_t taps_per_window() const;

  // For a dimension inside which lie only so many `channels`, in so many rows.
  void choose_way_along_rows(int64_t channels, int64_t rows, bool can_turn);
  void turn() { way_ = Way::kTurned; }

  // Whether it can run on this box where it is. Otherwise it needs a Buffer in that order.
  bool can_run_on(const Box& box, const Order& order, Span windows) const;

  // `origin` is the position of the first input. A shuffled pass needs whole rows.
  void run(const Layer& to, const Layer& from, const Order& order, Span windows, int64_t origin,
           double divisor, Fetcher* fetcher) const;

 private:
  // Those of the windows that lose no tap, if they fill a vector.
  Span whole_among(Span windows) const;
  void run_sliding(const Pass& pass, Span whole) const;

  const Passes* kernels_;
  size_t dim_;
  const Taps* taps_;
  Rule rule_;
  Type lanes_;
  int64_t per_vector_;
  int64_t index_stride_;
  Weights weights_;
  Way way_ = Way::kAcross;
  int64_t channels_ = 1;
  std::optional<Shuffles> shuffles_;
};

}  // namespace mylib::window
