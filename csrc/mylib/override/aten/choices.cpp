// Random choices among numbered things.
#include <ATen/Parallel.h>

#include <cfloat>

#include "mylib/index/index.h"
#include "mylib/order/order.h"
#include "mylib/override/declaration.h"
#include "mylib/override/dialect.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

// torch.randperm makes its result, and then calls this overload.
struct Randperm {
  static constexpr Traits kTraits{.dtypes = kNumbers};
  static Work work(const c10::SymInt& n, const AnyGenerator& /*generator*/, const Tensor& out) {
    if (out.dtype() != at::kLong && out.dtype() != at::kInt) return kDtype;
    if (out.dim() != 1 || out.size(0) != n.expect_int() || !out.is_contiguous()) return kLayout;
    if (out.numel() > random::kLongestPermutation) return kOtherNumbers;
    return elementwise(floors<"randperm">, {&out});
  }
  static Outcome draw(Dialect /*dialect*/, const c10::SymInt& /*n*/, const AnyGenerator& generator,
                      const Tensor& out) {
    return draw_into(out, generator, random::permutation);
  }
  static Outcome run(Attempt& /*call*/, const c10::SymInt& n, const AnyGenerator& generator,
                     const Tensor& out) {
    return draw_if_alike<Randperm>(out.scalar_type(), n, generator, out);
  }
  static void trial(Trial& t) {
    t.draw<op::randperm_generator_out>(draw, t.length, t.generator, t.blank());
  }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Randperm, op::randperm_generator_out> kRandperm(cpu::randperm_symint_outf);

// Which of equal scores wins is part of what a seed gives. So if any two that matter are equal,
// stock's topk decides.
void rank_band(const Tensor& scores, Tensor winners) {
  const int64_t k = winners.size(1);
  const int64_t ranks = std::min(k + 1, scores.size(1));
  Tensor best = ops::new_result({scores.size(0), ranks}, {}, scores.scalar_type());
  const Tensor places = ranks == k ? winners : ops::new_result(best.sizes(), {}, at::kLong);
  order::top({to_read(scores), dims_of(scores, 1), to_write(best), to_write(places), 1}, ranks,
             true);
  if (!cpu::all(cpu::gt(best.slice(1, 0, -1), best.slice(1, 1))).item<bool>()) {
    best.resize_(winners.sizes());
    cpu::topk_out(best, winners, scores, k);
  } else if (ranks > k) {
    copy::copy_values({to_write(winners), to_read(places.slice(1, 0, k))});
  }
}

// The columns of the greatest scores in each row.
void pick_winners(const Tensor& scores, const Tensor& winners) {
  const int64_t k = winners.size(1);
  if (k == 1) {
    reduce::argmax(
        {scores.sizes(), dims_of(scores, 1), {to_read(scores)}, {to_write(winners)}, {}});
    return;
  }
  // A band's ranks fit a thread's scratch, or else the copy that stock's threads each make of a
  // row.
  constexpr int64_t kRanksAtOnce = 1 << 15;
  const int64_t band = std::max<int64_t>(kRanksAtOnce / k, at::get_num_threads());
  const ops::StockScope stock;
  for (int64_t top = 0; top < scores.size(0); top += band)
    rank_band(scores.slice(0, top, top + band), winners.slice(0, top, top + band));
}

struct Multinomial {
  static constexpr Traits kTraits{.reads_bits = true};
  static constexpr int64_t kMostColumns = 1 << 24;

  // Otherwise each column gets an exponential time, and the greatest weights over times win.
  static bool searches(int64_t samples, bool replacement) { return replacement && samples > 1; }

  static Work work(const Tensor& self, const c10::SymInt& wanted, bool replacement,
                   const AnyGenerator& /*generator*/) {
    const int64_t samples = wanted.expect_int();
    if (self.dim() == 0 || self.dim() > 2 || self.size(-1) > kMostColumns || samples <= 0 ||
        (!replacement && samples > self.size(-1)))
      return kBadArgument;
    if (!searches(samples, replacement))
      return within(samples == 1 ? floors<"multinomial of one"> : floors<"multinomial">, self, -1);
    // A search takes as long as to add up a vector of weights, and only the search is quicker here.
    if (samples < self.size(-1) / loop::kLanes)
      return within(floors<"multinomial, few with replacement">, self, -1);
    Work work = within(floors<"multinomial with replacement">, self, -1);
    work.size =
        static_cast<double>(samples) * static_cast<double>(self.dim() == 2 ? self.size(0) : 1);
    return work;
  }

  static Tensor as_matrix(const Tensor& x) { return x.dim() == 1 ? x.unsqueeze(0) : x; }

  // Whether each row has a positive weight, none has a negative one, and no sum overflows.
  static bool are_weights(const Tensor& rows) {
    const Tensor least = ops::new_result(rows.size(0), {}, rows.scalar_type());
    const Tensor greatest = ops::new_result(rows.size(0), {}, rows.scalar_type());
    reduce::aminmax({rows.sizes(),
                     dims_of(rows, 1),
                     {to_read(rows)},
                     {to_write(least), to_write(greatest)},
                     {}});
    const auto [lowest_peak, highest_peak] = index::range_of(to_read(greatest));
    const double most = (rows.dtype() == at::kDouble ? DBL_MAX : FLT_MAX) / (4 * kMostColumns);
    return index::range_of(to_read(least))[0] >= 0 && lowest_peak > 0 && highest_peak <= most;
  }

  static Outcome draw_times(Dialect /*dialect*/, const Tensor& times, double rate,
                            const AnyGenerator& generator) {
    return draw_into(times, generator, random::exponential, rate);
  }

  static Outcome draw(Dialect dialect, const Tensor& self, int64_t samples, bool replacement,
                      const AnyGenerator& generator, const Tensor& out) {
    if (searches(samples, replacement)) {
      const Tensor rows = as_matrix(self);
      const Array weights = to_read(rows);
      auto* const to = out.mutable_data_ptr<int64_t>();
      return with_state(generator,
                        [&](auto& state) { random::choose(to, samples, weights, state); });
    }
    Tensor scores = ops::result_like(self, self.scalar_type(), true);
    const Outcome outcome = draw_times(dialect, scores, 1, generator);
    if (outcome == kTaken)
      pick_winners(as_matrix(cpu::div_out(scores, self, scores)), as_matrix(out));
    return outcome;
  }

  static Outcome run(Attempt& call, const Tensor& self, const c10::SymInt& wanted, bool replacement,
                     const AnyGenerator& generator) {
    if (!dialects.of(self.scalar_type())) return kOtherNumbers;
    if (!are_weights(as_matrix(self))) return kBadArgument;
    at::DimVector sizes(self.sizes());
    sizes.back() = wanted.expect_int();
    const Tensor& out = call.make(0, sizes, at::kLong);
    return out.is_contiguous() ? draw({}, self, sizes.back(), replacement, generator, out)
                               : kLayout;
  }

  static void trial(Trial& t) {
    constexpr int64_t kRows = 3;
    const Tensor weights = t.ramp(kRows * 100).view({kRows, -1});
    for (const int64_t samples : {1, 2, 70}) {
      for (const bool replacement : {false, true}) {
        t.draw<op::multinomial_out>(draw, weights, samples, replacement, t.generator,
                                    t.blank({kRows, samples}, at::kLong));
      }
    }
    t.draw<op::exponential_>(draw_times, t.blank(), 1.0, t.generator);
  }
  static inline constinit Dialects dialects{trial};
};
const TakeOver<Multinomial, op::multinomial> kMultinomial(cpu::multinomial_symint,
                                                          cpu::multinomial_symint_outf);

}  // namespace
}  // namespace mylib::override
