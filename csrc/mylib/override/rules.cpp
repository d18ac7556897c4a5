#include "mylib/override/rules.h"

#include "mylib/override/layout.h"

namespace mylib::override {
namespace {

using reduce::Outline;
using reduce::Positions;

// With fewer elements a call is mostly overhead, of which stock has as little as we do.
constexpr int64_t kSmall = 2048;
// Stock reads this many in about five times what it takes us to make a plan.
constexpr int64_t kLarge = 32768;
// Up to this many, stock's temporary stays in the cache, and costs it little.
constexpr int64_t kCached = int64_t{1} << 20;
// Its vector loops read this many in the time it takes us to set up a few rows, or to unfold.
constexpr int64_t kLargePiece = 1024;
// Its scalar loops read this many in the time it takes us to call a kernel.
constexpr int64_t kLeastPiece = 128;
// To start and end a row of this many is little beside reading it.
constexpr int64_t kLongRow = 256;

bool is_contiguous(const ops::Call& call) {
  return !ops::any_input(call, [](const Tensor& x) { return !x.is_contiguous(); });
}

// Then the reduced dimensions merge, and so do those on either side of them.
bool is_one_block(const ops::Call& call) { return call.dims.size() <= 1 && is_contiguous(call); }

bool is_half(const ops::Call& call) { return at::isReducedFloatingType(call.self.scalar_type()); }

bool is_cached_float(const ops::Call& call) { return !is_half(call) && elements(call) <= kCached; }

bool reduced_sizes_are_at_most(const ops::Call& call, int64_t most) {
  return !ops::any_input(call, [&](const Tensor& x) {
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (x.size(d) > most && is_reduced(call, x, d)) return true;
    }
    return false;
  });
}

// Stock makes a plain map of these.
bool reduces_one_element(const ops::Call& call) { return reduced_sizes_are_at_most(call, 1); }

// Its copy of a view is quicker than our results, which go to their places a few at a time.
bool only_copies_a_view(const ops::Call& call) {
  return !is_contiguous(call) && reduces_one_element(call);
}

// For operators that stock runs well below the speed of a read, so that we lose only where
// dimensions that do not merge leave our kernels a few elements at a time.
bool holds_together(const Request& request, int64_t least_per_call = kLeastPiece) {
  return is_one_block(request.call) || !falls_apart(request, least_per_call);
}

// Such as N x 7 x 7 over its middle: contiguous, and yet a call of the kernel for each 7 x 7.
bool has_tiny_planes(const Request& request) {
  if (elements(request.call) < kSmall) return false;
  return InnerLoop(request.call).has_narrow_columns() && falls_apart(request, kLeastPiece);
}

// For operators that stock runs within a few times a read on any layout: whether our kernels get
// their input in large pieces, and either where it lies or staged in vectors.
bool runs_smoothly(const Request& request, int64_t least_per_call = 512) {
  const ops::Call& call = request.call;
  if (elements(call) < kLarge) {
    if (!is_contiguous(call) || !InnerLoop(call).reduced) return false;
    if (is_one_block(call)) return true;
  }
  // Stock's scalar loops are quickest at int64, where our vectors gain the least.
  const bool scattered = call.self.dtype() == at::kLong && call.dims.size() > 1;
  const int64_t least = scattered ? 2 * kLargePiece : least_per_call;
  return by_plan(
      request, [=](const Outline& plan) { return !is_fragmented(plan, least) && plan.step <= 2; });
}

// Stock adds float32, float64 and int64 at the speed of a read wherever it can fill its vectors,
// and nearly so down narrow columns. It does not widen float32, as we do.
bool wins_at_plain_sum(const Request& request, const InnerLoop& inner) {
  // Down this many copies of a row it takes as long as we do to multiply and round each result.
  constexpr int64_t kLeastCopies = 64;
  if (inner.has_wide_columns() && !is_half(request.call) && inner.expansion < kLeastCopies)
    return false;
  if (inner.is_expanded()) return elements(request.call) >= kLarge;
  const bool short_rows = inner.reduced && inner.step == 1 && !inner.fills_stocks_vectors();
  // Its loop over every second float keeps up with memory too, but that over int64 does not.
  const bool alternate =
      inner.step == 2 && inner.size >= kSmall && request.call.self.dtype() == at::kLong;
  return (short_rows || alternate) && runs_smoothly(request);
}

// Stock reads a repeated input in L1. Our kernels stop wherever it starts again, and need a copy of
// it unless its rows are dense. So the call must not be small, and its plan has to satisfy `judge`.
bool bears_repeats(const Request& request, auto judge) {
  if (!repeats_an_input(request.call)) return true;
  return elements(request.call) >= kLarge &&
         by_plan(request, [&](const Outline& plan) { return plan.dense > 1 && judge(plan); });
}

// For the reductions of a pair to one result.
bool bears_unlike_inputs(const Request& request) {
  return !are_tangled(request.call) &&
         bears_repeats(request, [](const Outline& plan) { return plan.dense >= kLongRow; });
}

// One row, against each of the other input's. Our kernels need not stop between them.
bool has_one_query(const ops::Call& call) {
  if (call.self.dim() == 0 || call.other.dim() == 0 || !is_contiguous(call)) return false;
  const int64_t row = call.self.size(-1);
  return row == call.other.size(-1) && row == std::min(call.self.numel(), call.other.numel());
}

// Short rows are taken a vector's worth at a time, so just over that many take twice as long.
bool has_many_lanes(const Outline& plan) { return plan.lanes >= 2 * reduce::kMinDense; }

// Stock writes the differences out densely, a row at a time. Where rows are too short for our
// vectors we transpose both inputs, which is quicker only for the very shortest.
bool wins_at_differences(const Request& request) {
  constexpr int64_t kLeastQuickRow = 8;
  const ops::Call& call = request.call;
  if (!bears_unlike_inputs(request)) return false;
  if (elements(call) < kSmall || is_contiguous(call)) return true;
  const InnerLoop inner(call);
  // It also gains more than we do from reading an expanded input in L1, since it does not widen.
  if (inner.expansion > 1 && inner.fills_stocks_vectors() && is_cached_float(call)) return false;
  if (inner.step > 1 || inner.size < kLeastQuickRow) return true;
  constexpr int64_t kLeastFloatRow = 40;  // Of those that we widen, once set-up no longer counts.
  const bool widens = call.self.dtype() == at::kFloat && elements(call) >= kLarge;
  return inner.size >= (widens ? kLeastFloatRow : reduce::kMinDense) &&
         holds_together(request, kLargePiece);
}

// Stock's norm is one operator, which is through these few elements before we have set up a kernel
// and, where they are not dense, staged them.
bool is_tiny_norm(const ops::Call& call) {
  constexpr int64_t kTiny = 256;
  if (call.other.defined()) return false;
  return elements(call) < (call.self.is_contiguous() ? kTiny : 4 * kTiny);
}

// Of all norms, stock has vectors only for the 2-norm of dense rows.
bool wins_at_two_norm(const Request& request) {
  const ops::Call& call = request.call;
  const InnerLoop inner(call);
  // Between other operators, as in F.normalize, our longer code costs more than it does in a loop.
  if (inner.has_narrow_columns() && elements(call) < kSmall) return false;
  if (!inner.reduced || inner.step != 1) return holds_together(request);
  if (elements(call) < (inner.is_short_row() ? 2 * kSmall : 4 * kLarge)) return false;
  if (inner.is_short_row() || inner.size >= kLongRow) return holds_together(request);
  // We read a row of bfloat16 zeros twice, to tell it from underflow.
  if (call.self.dtype() == at::kBFloat16) return false;
  // These are the longest that we transpose.
  constexpr int64_t kCostlyRow = 48;
  if (kCostlyRow <= inner.size && inner.size <= reduce::kMostAdditions && is_cached_float(call))
    return false;
  return holds_together(request, call.self.is_contiguous() ? kLeastPiece : kLargePiece);
}

// AVX2 has no maximum of int64, so our vectors gain too little to pay for small pieces.
bool compares_scattered_int64(const ops::Call& call, const InnerLoop& inner) {
  return call.self.dtype() == at::kLong && !call.self.is_contiguous() && !inner.is_expanded() &&
         (inner.has_narrow_columns() || inner.fills_stocks_vectors());
}

// Stock's loops for a pair of results branch, and are quickest where all elements are equal. They
// are then ahead down a few rows of narrow columns, which we gather from many planes.
bool has_few_narrow_rows(const ops::Call& call) {
  const int64_t few = call.self.itemsize() == sizeof(int64_t) ? reduce::kMinDense - 1 : 5;
  return elements(call) >= kSmall && reduced_sizes_are_at_most(call, few) &&
         InnerLoop(call).has_narrow_columns();
}

// Down so few rows, each result of a vecdot costs us more than its temporary costs stock. We have a
// second look at sums of bfloat16 that are 0, we widen float32, and we set up each row of a crop.
bool has_too_few_rows_of_products(const ops::Call& call) {
  if (call.self.dtype() == at::kBFloat16) return reduced_sizes_are_at_most(call, 4);
  if (elements(call) < kLarge || !is_cached_float(call)) return false;
  if (!is_contiguous(call)) return reduced_sizes_are_at_most(call, 32);
  return call.self.dtype() == at::kFloat && reduced_sizes_are_at_most(call, 24);
}

// Stock is slow at short rows of a vecdot, and wherever its temporary leaves the cache.
bool wins_at_repeated_products(const ops::Call& call, const Outline& plan) {
  if (!has_many_lanes(plan) || reduces_one_element(call)) return false;
  if (plan.dense < reduce::kMinDense || plan.dense >= kLongRow) return true;
  return is_half(call) || elements(call) > 8 * kCached;
}

// Over one element, stock only converts to bool. Over two of 8 bytes it has little more to do.
bool wins_at_tally(const Request& request) {
  const ops::Call& call = request.call;
  const bool wide = call.self.itemsize() == sizeof(int64_t) && elements(call) >= kSmall;
  if (reduced_sizes_are_at_most(call, wide ? 2 : 1)) return false;
  if (!holds_together(request, wide && call.dims.size() > 1 ? kLargePiece : kLeastPiece))
    return false;
  return !call.self.is_contiguous() || !has_tiny_planes(request);
}

}  // namespace

// A pow is so slow that we cannot afford to take it of padding.
bool wins_at_norm(const Request& request) {
  if (is_tiny_norm(request.call) || reduces_one_element(request.call)) return false;
  const double ord = kOrd(request.call);
  if (ord == 2 && !request.call.other.defined()) return wins_at_two_norm(request);
  if (!holds_together(request)) return false;
  if (ord == 0 || ord == 1 || ord == 2 || std::isinf(ord)) return true;
  if (elements(request.call) < kSmall) return ord == std::round(ord);
  return by_plan(request, has_many_lanes);
}

// Stock updates a mean and a sum of squares for each element, with a division.
bool wins_at_spread(const Request& request) {
  constexpr int64_t kLeastPerCall = 48;
  return holds_together(request, kLeastPerCall);
}

bool wins_at_l1_loss(const Request& request) {
  return bears_unlike_inputs(request) && holds_together(request);
}

bool wins_at_mse_loss(const Request& request) {
  return wins_at_differences(request) && holds_together(request);
}

bool wins_at_dist(const Request& request) {
  return wins_at_differences(request) && wins_at_norm(request);
}

bool wins_at_pairwise_distance(const Request& request) {
  return (has_one_query(request.call) || bears_repeats(request, has_many_lanes)) &&
         !are_tangled(request.call) && wins_at_norm(request);
}

bool wins_at_cosine(const Request& request) { return !reduces_one_element(request.call); }

// Where its result has a wider type, stock first makes a copy in that type.
bool wins_at_sum(const Request& request) {
  const ops::Call& call = request.call;
  const at::ScalarType type = call.self.scalar_type();
  if (elements(call) < kSmall || only_copies_a_view(call)) return false;
  // We convert these too, and stock's copy costs no more than ours while it stays in the cache.
  const bool converted = type == at::kShort || type == at::kInt;
  if (converted && elements(call) < kCached && !InnerLoop(call).is_short_row()) return false;
  if (call.dtype.value_or(at::isIntegralType(type, true) ? at::kLong : type) != type)
    return holds_together(request);
  const InnerLoop inner(call);
  if (!is_half(call) || elements(call) < kLarge) return wins_at_plain_sum(request, inner);
  // Stock widens the half types as it reads, which is quick down fewer columns than this.
  constexpr int64_t kManyColumns = 4096;
  const bool quick = !inner.reduced && inner.size < kManyColumns &&
                     (!inner.has_narrow_columns() || !is_contiguous(call));
  return inner.is_expanded() || (!quick && inner.expansion == 1 && runs_smoothly(request));
}

// Stock makes a float32 copy of a half type.
bool wins_at_mean(const Request& request) {
  if (!is_half(request.call)) return wins_at_sum(request);
  if (only_copies_a_view(request.call) || !holds_together(request)) return false;
  if (elements(request.call) < kLarge) return true;
  // To multiply each result costs more than to read so few copies of a row.
  constexpr int64_t kFewCopies = 8;
  const InnerLoop inner(request.call);
  if (inner.has_wide_columns() && 1 < inner.expansion && inner.expansion < kFewCopies) return false;
  return by_plan(request, [](const Outline& plan) {
    return !plan.folded || !is_fragmented(plan, kLargePiece);
  });
}

// Stock has BLAS for float32 and float64 at any stride, and vectors for dense float16.
bool wins_at_dot(const Request& request) {
  const ops::Call& call = request.call;
  if (elements(call) < kLarge) return false;
  if (call.self.stride(0) == 0 && call.other.stride(0) == 0) return true;
  return is_half(call) && (call.self.dtype() == at::kBFloat16 || !is_contiguous(call));
}

// Stock writes the products out, and sums them.
bool wins_at_vecdot(const Request& request) {
  const ops::Call& call = request.call;
  if (only_copies_a_view(call) || are_tangled(call)) return false;
  if (!bears_repeats(request,
                     [&](const Outline& plan) { return wins_at_repeated_products(call, plan); }))
    return false;
  if (elements(call) < (is_contiguous(call) ? kSmall : kSmall / 2)) return holds_together(request);
  const InnerLoop inner(call);
  if (inner.has_wide_columns() && has_too_few_rows_of_products(call)) return false;
  const bool narrow_columns = !inner.reduced && !inner.fills_stocks_vectors();
  if (elements(call) < kLarge && is_contiguous(call)) return !narrow_columns;
  if (!is_cached_float(call)) return runs_smoothly(request);
  // It reads an expanded input in L1.
  const bool gains_little = call.self.dtype() == at::kFloat || elements(call) < 2 * kLarge;
  if (inner.expansion > 1 && (narrow_columns || gains_little)) return false;
  // We fold narrow columns, and unfold them after each call of the kernel.
  constexpr int64_t kLeastFoldedPerCall = 2048;
  return narrow_columns ? runs_smoothly(request, kLeastFoldedPerCall) : runs_smoothly(request);
}

// Stock's amin and amax run at the speed of a read where they can fill their vectors, but for the
// half types. Short rows that leave it a rest are slow too.
bool wins_at_extreme(const Request& request) {
  constexpr int64_t kShortRow = 64;
  if (elements(request.call) < kSmall)
    return is_contiguous(request.call) && holds_together(request);
  if (only_copies_a_view(request.call)) return false;
  const InnerLoop inner(request.call);
  if (inner.is_expanded()) return true;
  if (compares_scattered_int64(request.call, inner)) return false;
  if (inner.step > 1) return true;
  // Where rows lie apart, we end each one too, so it takes a longer rest.
  const int64_t least_rest = is_one_block(request.call) ? 1 : 4 * inner.item_size;
  const bool leaves_a_rest =
      inner.reduced && inner.size <= kShortRow && inner.bytes() % kStockStep >= least_rest;
  if (inner.fills_stocks_vectors() && !is_half(request.call) && !leaves_a_rest) return false;
  return is_one_block(request.call) || runs_smoothly(request);
}

// Its aminmax does so only over a whole tensor, of which it first makes a contiguous copy.
bool wins_at_both_extremes(const Request& request) {
  const ops::Call& call = request.call;
  if (!call.dims.empty()) {
    // Along a dimension it uses every thread at any size.
    const bool on_one_thread = kSmall <= elements(call) && elements(call) < kLarge;
    if (on_one_thread && call.self.itemsize() == sizeof(int64_t)) {
      const InnerLoop inner(call);
      if (inner.has_narrow_columns() || inner.has_strided_rows_of_8_bytes()) return false;
    }
    if (has_few_narrow_rows(call)) return false;
    if (call.self.is_contiguous()) return true;
    if (reduces_one_element(call)) return false;
    const InnerLoop inner(call);
    if (compares_scattered_int64(call, inner) && !inner.reduced) return false;
    return inner.step > 1 || runs_smoothly(request);
  }
  return !call.self.is_contiguous() && elements(call) >= kLarge &&
         !InnerLoop(call).fills_stocks_vectors();
}

// Positions keep dimensions from merging, so a tensor that is not contiguous may fall to pieces.
bool wins_at_position(const Request& request) {
  constexpr int64_t kLeastPerCall = 64;
  if (reduces_one_element(request.call)) return false;
  // Stock is quickest at bytes, whose many ties make its branches easy to predict.
  if (request.call.self.itemsize() == 1 && has_tiny_planes(request)) return false;
  if (request.call.self.is_contiguous()) return true;
  return elements(request.call) >= kSmall &&
         by_plan(
             request, [](const Outline& plan) { return !is_fragmented(plan, kLeastPerCall); },
             Positions::kCounted);
}

// Its `max` along a dimension uses every thread at any size, where we wait for a grain of work. So
// it is ahead for a while if our vectors hold few elements, or have to be staged.
bool wins_at_extreme_and_position(const Request& request) {
  const Tensor& self = request.call.self;
  const bool wide = self.itemsize() == sizeof(int64_t);
  const bool on_one_thread = kSmall <= self.numel() && self.numel() <= (wide ? 2 : 1) * kLarge;
  if (on_one_thread && (wide || !self.is_contiguous())) return false;
  if (has_few_narrow_rows(request.call)) return false;
  // We convert bools, which for a view takes a step for each row.
  constexpr int64_t kFewBools = 4;
  if (self.dtype() == at::kBool && !self.is_contiguous() &&
      reduced_sizes_are_at_most(request.call, kFewBools))
    return false;
  if ((wide && !self.is_contiguous()) || self.dtype() == at::kBool) {
    const InnerLoop inner(request.call);
    if (inner.has_narrow_columns() && !inner.is_expanded()) return false;
    // Along a long row it rarely branches, and keeps up with memory while we stage float64.
    if (self.dtype() == at::kDouble && inner.reduced && inner.step > 1 && inner.size >= kLongRow)
      return false;
  }
  return wins_at_position(request);
}

// Its `max` has vectors too. It takes up to twice a read for these types, and first copies a tensor
// that is not contiguous, which is quicker than ending each of our short rows.
bool wins_at_whole_extreme(const Request& request) {
  using enum at::ScalarType;
  const ops::Call& call = request.call;
  const at::ScalarType type = call.self.scalar_type();
  const bool slow = type == Float || type == Double || type == Long || type == Bool;
  // At 8 bytes we gain little, and it takes this many to pay for sharing them between threads.
  const int64_t least = call.self.itemsize() == sizeof(int64_t) ? kCached / 2 : 2 * kLarge;
  if (!slow || elements(call) < least) return false;
  return call.self.is_contiguous() ||
         (InnerLoop(call).size >= kLargePiece && runs_smoothly(request));
}

// Stock has vectors for uint8, and reads many columns of it at full speed.
bool wins_at_truth(const Request& request) {
  constexpr int64_t kManyColumns = 512;
  const ops::Call& call = request.call;
  if (call.self.dtype() == at::kByte && elements(call) >= kLarge) {
    const InnerLoop inner(call);
    if (inner.has_wide_columns() && inner.size >= kManyColumns) return false;
  }
  return wins_at_tally(request);
}

// Over a whole tensor it has a plain loop, with hardly any set-up and no staging.
bool wins_at_count(const Request& request) {
  const ops::Call& call = request.call;
  if (call.dims.empty())
    return elements(call) >= 2 * kSmall && call.self.is_non_overlapping_and_dense();
  return wins_at_tally(request) &&
         (call.self.is_contiguous() || !InnerLoop(call).has_strided_rows_of_8_bytes());
}

// Stock's nansum is its sum with a mask, and keeps up with ours in the half types too. It widens
// integers as it reads.
bool wins_at_nansum(const Request& request) {
  const ops::Call& call = request.call;
  if (!call.self.is_floating_point()) return call.self.itemsize() == 1 && wins_at_sum(request);
  if (call.dtype.value_or(call.self.scalar_type()) != call.self.dtype())
    return wins_at_sum(request);
  if (elements(call) < kSmall) return false;
  const InnerLoop inner(call);
  return (inner.is_short_row() || inner.is_expanded()) && wins_at_plain_sum(request, inner);
}

// Stock makes several passes, with temporaries.
bool wins_at_composite(const Request& request) {
  constexpr int64_t kLeastPerCall = 32;
  return holds_together(request, kLeastPerCall);
}

// On Intel's CPUs stock's exp is MKL's, which is quicker than one with the same bits everywhere. We
// make up for that where its calls, its short rows or a temporary beyond L2 cost it more.
bool wins_at_logsumexp(const Request& request) {
  constexpr int64_t kShortRowBytes = 64;
  const ops::Call& call = request.call;
  const int64_t few = (call.self.dtype() == at::kFloat ? 8 : 2) * kSmall;
  if (!is_half(call) && few < elements(call) && elements(call) < kCached / 4) {
    const InnerLoop inner(call);
    const bool short_rows = inner.reduced && inner.bytes() <= kShortRowBytes;
    if (!short_rows && !inner.is_expanded()) return false;
  }
  return wins_at_composite(request);
}

}  // namespace mylib::override
