// Order statistics: which ranks each wants, and what it makes of them.
#include <algorithm>
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/select/results.h"

namespace mylib::select {
namespace {

using Rank = detail::FunctionRef<int64_t(int64_t, int64_t)>;

void pick_elements(const Problem& problem, Rows& rows, int64_t targets, Rank rank) {
  const auto finish = [&](const Band& band, const Picks& picks) {
    write_elements(rows, problem.output, band, picks, targets);
  };
  pick(rows, {{rows.type, problem.output.indices != nullptr}, targets, rank, finish});
}

// Where quantiles lie in sorted rows. One that interpolates has two targets.
class Positions {
 public:
  Positions(const Quantiles& wanted, const Rows& rows)
      : wanted_(wanted), length_(rows.length), narrow_(wanted.as_aten && rows.type == Type::kF32) {}

  int64_t targets() const { return std::ssize(wanted_.q) * (wanted_.interpolates() ? 2 : 1); }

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
    return narrow_ ? static_cast<float>(position) : position;
  }

  Quantiles wanted_;
  int64_t length_;
  bool narrow_;
};

// NumPy and ATen start from the nearer end, which makes both ends exact. `fused` rounds once less,
// which only a float64 result shows.
double interpolate(double a, double b, double weight, bool fused) {
  const double start = weight < 0.5 ? a : b;
  const double step = weight < 0.5 ? weight : weight - 1;
  return fused ? std::fma(step, b - a, start) : start + (step * (b - a));
}

// Works on values in float64: `count` of each row for each target.
class QuantileWriter {
 public:
  QuantileWriter(const Problem& problem, const Quantiles& wanted, const Rows& rows)
      : output_(problem.output), wanted_(wanted), rows_(rows), positions_(wanted, rows) {}

  void operator()(const Band& band, const Picks& picks) const {
    constexpr int64_t kMostAtOnce = 2048;  // Results, whose buffers must fit in scratch.
    const int64_t count = std::ssize(wanted_.q);
    const int64_t batch = std::clamp<int64_t>(kMostAtOnce / picks.pitch, 1, count);
    const int64_t ends = wanted_.interpolates() ? 2 : 1;
    memory::Room room;
    char* elements = room.take(ends * batch * band.rows() * size_of(rows_.type));
    auto* values = room.take<double>(ends * batch * band.rows());
    const copy::Buffer wide{reinterpret_cast<char*>(values), Type::kF64, band.width};
    for (int64_t first = 0; first < count; first += batch) {
      const int64_t now = std::min(batch, count - first);
      for (int64_t i = 0; i < ends * now; ++i) {
        decode(elements + (i * band.rows() * size_of(rows_.type)), rows_.type,
               picks.keys + (((ends * first) + i) * picks.pitch), band.rows());
      }
      copy::to_buffer(wide, {elements, rows_.type, {size_of(rows_.type)}},
                      {ends * now * band.rows(), 1, 1});
      for (int64_t i = 0; ends == 2 && i < now; ++i)
        blend(values + (i * band.rows()), values + (2 * i * band.rows()), band.rows(), first + i,
              picks.numbers);
      const int64_t item = size_of(output_.type);
      const auto [across, down] = rows_.result_strides();
      const copy::View results{output_.values + ((band.to + (first * output_.step)) * item),
                               output_.type,
                               {across * item, down * item, output_.step * item}};
      copy::from_buffer(results, wide, {band.width, band.height, now});
    }
  }

 private:
  // `ends` has the lower values of `count` rows, and then the upper ones.
  void blend(double* to, const double* ends, int64_t count, int64_t quantile,
             const int64_t* numbers) const {
    const double usual = positions_.weight(quantile, rows_.length);
    for (int64_t row = 0; row < count; ++row) {
      const double weight =
          numbers[row] == rows_.length ? usual : positions_.weight(quantile, numbers[row]);
      const double a = ends[row];
      const double b = ends[count + row];
      if (wanted_.as_aten || (a != b && std::isfinite(b - a))) {
        to[row] = interpolate(a, b, weight, output_.type == Type::kF64);
      } else {
        to[row] = a == b ? a : ((1 - weight) * a) + (weight * b);
      }
    }
  }

  const Output& output_;
  const Quantiles& wanted_;
  const Rows& rows_;
  Positions positions_;
};

}  // namespace

void element_at(const Problem& problem, int64_t rank) {
  Rows rows(problem);
  pick_elements(problem, rows, 1, [rank](int64_t /*target*/, int64_t /*numbers*/) { return rank; });
}

void quantile_elements(const Problem& problem, const Quantiles& wanted) {
  Rows rows(problem);
  const Positions positions(wanted, rows);
  pick_elements(problem, rows, positions.targets(), positions);
}

void quantiles(const Problem& problem, const Quantiles& wanted) {
  Rows rows(problem);
  const Positions positions(wanted, rows);
  pick(rows, {{rows.type}, positions.targets(), positions, QuantileWriter(problem, wanted, rows)});
}

}  // namespace mylib::select
