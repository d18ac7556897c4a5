// Order statistics: which ranks each wants, and what it makes of them.
#include <algorithm>
#include <bit>
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/order/results.h"

namespace mylib::order {
namespace {

using Rank = detail::FunctionRef<int64_t(int64_t, int64_t)>;

void pick_elements(const Problem& problem, Rows& rows, int64_t targets, Rank rank,
                   bool stops_at_nan) {
  const auto finish = [&](const Band& band, const Picks& picks) {
    write_elements(rows, Output(problem), band, picks, targets);
  };
  pick(rows, {{rows.type, problem.indices.present()}, targets, rank, finish, stops_at_nan});
}

// Where quantiles lie in sorted rows. One that interpolates has two targets.
class Positions {
 public:
  Positions(const Quantiles& wanted, const Rows& rows) : wanted_(wanted), length_(rows.length) {}

  int64_t targets() const { return std::ssize(wanted_.q) * wanted_.ends(); }

  int64_t operator()(int64_t target, int64_t numbers) const {
    const bool two = wanted_.interpolates();
    const double position = at(two ? target / 2 : target, numbers);
    if (wanted_.interpolation == Interpolation::kNearest) return std::llrint(position);
    const auto below = static_cast<int64_t>(position);
    const bool up = two ? target % 2 == 1 : wanted_.interpolation == Interpolation::kHigher;
    return up && position > static_cast<double>(below) ? below + 1 : below;
  }

  // Of the upper element.
  double weight(int64_t quantile, int64_t numbers) const {
    if (wanted_.interpolation == Interpolation::kMidpoint) return 0.5;
    const double position = at(quantile, numbers);
    return position - static_cast<double>(static_cast<int64_t>(position));
  }

 private:
  double at(int64_t quantile, int64_t numbers) const {
    // The first NaN has the rank `numbers`.
    if (numbers == 0 || (numbers < length_ && !wanted_.ignore_nan))
      return static_cast<double>(numbers);
    const double position = wanted_.q[quantile] * static_cast<double>(numbers - 1);
    return wanted_.float32_positions ? static_cast<float>(position) : position;
  }

  Quantiles wanted_;
  int64_t length_;
};

// Decodes the picks of some quantiles at a time, interpolates in float64, and rounds.
void write_quantiles(const Rows& rows, const Output& output, const Quantiles& wanted,
                     const Band& band, const Picks& picks) {
  constexpr int64_t kMostAtOnce = 2048;  // Results. Their buffers should stay in the cache.
  const Positions positions(wanted, rows);
  const int64_t count = band.rows();
  const int64_t batch = std::clamp<int64_t>(kMostAtOnce / count, 1, std::ssize(wanted.q));
  const int64_t item = size_of(rows.type);
  memory::Room room;
  char* elements = room.take(batch * count * item);
  auto* lower = room.take<double>(3 * batch * count);
  double* upper = lower + (batch * count);
  double* weights = upper + (batch * count);
  const auto wide = [&](double* values) {
    return copy::Buffer{reinterpret_cast<char*>(values), Type::kF64, band.width};
  };
  const bool whole = std::ranges::count(std::span(picks.numbers, count), rows.length) == count;

  for (int64_t first = 0; first < std::ssize(wanted.q); first += batch) {
    const int64_t now = std::min(batch, std::ssize(wanted.q) - first);
    const auto read_ends = [&](double* values, int64_t end) {
      for (int64_t i = 0; i < now; ++i) {
        const int64_t* keys = picks.keys + ((((first + i) * wanted.ends()) + end) * picks.pitch);
        value_kernels().decode(elements + (i * count * item), rows.type, keys, count);
      }
      copy::to_buffer(wide(values), {elements, rows.type, {item}}, {now * count, 1, 1});
    };
    read_ends(lower, 0);
    if (wanted.interpolates()) {
      read_ends(upper, 1);
      for (int64_t i = 0; i < now; ++i) {
        std::fill_n(weights + (i * count), count, positions.weight(first + i, rows.length));
        for (int64_t row = 0; !whole && row < count; ++row)
          weights[(i * count) + row] = positions.weight(first + i, picks.numbers[row]);
      }
      value_kernels().blend(lower, upper, weights, now * count, wanted.as_aten,
                            output.type == Type::kF64);
    }
    const int64_t size = size_of(output.type);
    const auto [across, down] = rows.steps();
    const copy::View results{output.values + ((band.to + (first * output.step)) * size),
                             output.type,
                             {across[1] * size, down[1] * size, output.step * size}};
    copy::from_buffer(results, wide(lower), {band.width, band.height, now});
  }
}

}  // namespace

void element_at(const Problem& problem, int64_t rank) {
  Rows rows(problem);
  pick_elements(
      problem, rows, 1, [rank](int64_t /*target*/, int64_t /*numbers*/) { return rank; }, false);
}

void quantile_elements(const Problem& problem, const Quantiles& wanted) {
  Rows rows(problem);
  // For rows without a NaN, this costs a part of the first.
  const bool one_each =
      problem.values.present() && problem.indices.present() && problem.axis == Problem::kNoAxis;
  const int64_t reach = std::max(rows.length / 4, Rows::kLongestPiece);
  if (one_each && !wanted.ignore_nan && rows.length > 1 &&
      pick_first_nans(problem, std::countr_zero(problem.reduced), reach))
    return;
  const Positions positions(wanted, rows);
  pick_elements(problem, rows, positions.targets(), positions, !wanted.ignore_nan);
}

void quantiles(const Problem& problem, const Quantiles& wanted) {
  Rows rows(problem);
  const Positions positions(wanted, rows);
  const auto finish = [&](const Band& band, const Picks& picks) {
    write_quantiles(rows, Output(problem), wanted, band, picks);
  };
  pick(rows, {{rows.type}, positions.targets(), positions, finish, !wanted.ignore_nan});
}

}  // namespace mylib::order
