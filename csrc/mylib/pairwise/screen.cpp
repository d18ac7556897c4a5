#include "mylib/pairwise/screen.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "mylib/base/divide.h"

namespace mylib::pairwise {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr double kUnit = 0x1p-24;  // The relative error of one rounding to float32.

// Sums of squares up to this cannot make a score overflow. Those of queries must be well below, so
// that a row beyond it is further than kCeiling from all of them.
constexpr float kGreatestSquare = 0x1p120F;
constexpr float kGreatestQuerySquare = 0x1p116F;
constexpr float kCeiling = 0x1p117F;
// Added to each sum of squares, this covers all that underflow can do.
constexpr float kLeastSquare = 0x1p-90F;

// Splits the error that rounding the elements makes in a squared distance: this share of that
// square, and the rest by the query's size.
constexpr double kShare = 0x1p-12;

double rounding_of(Type type) {
  if (type == Type::kBF16) return 0x1p-8;
  return type == Type::kF16 ? 0x1p-11 : kUnit;
}

bool is_moderate(float square) { return kLeastSquare <= square && square <= kGreatestQuerySquare; }

template <class T>
T* take_filled(memory::Room& room, int64_t count, T value) {
  T* values = room.take<T>(count);
  std::fill_n(values, count, value);
  return values;
}

// The median of the first, the middle and the last query is near most, whatever one outlier does.
template <class T>
void take_medians(T* centre, const Rows& queries) {
  const int64_t width = queries.width;
  memory::Room room;
  T* ends = room.take<T>(2 * width);
  const auto read = [&](T* to, int64_t row) {
    to_buffer(Rows::of(to, 1, width, width), queries.slice(row, 1));
  };
  read(ends, 0);
  read(centre, queries.count / 2);
  read(ends + width, queries.count - 1);
  for (int64_t d = 0; d < width; ++d) {
    const auto [low, high] = std::minmax(ends[d], ends[width + d]);
    const T median = std::max(low, std::min(high, centre[d]));
    centre[d] = std::isfinite(median) ? median : 0;
  }
}

}  // namespace

Screen::Screen(memory::Room& room, const Scoring& scoring, const Rows& queries, const Rows& corpus)
    : metric_(scoring.metric),
      corpus_(corpus),
      query_count_(queries.count),
      wide_(!mylib::fits_float(queries.type) || !mylib::fits_float(corpus.type)) {
  constexpr int64_t kBytesInL1 = int64_t{16} << 10;
  constexpr int64_t kBytesInL2 = int64_t{256} << 10;
  // A sum along a row ends by adding up its lanes, which takes this many columns to repay.
  constexpr int64_t kColumnsPerQuery = 4;
  const int64_t width = corpus.width;
  const bool is_distance = metric_ == Metric::kDistance;

  const bool handful = queries.count <= kHandful && width >= kColumnsPerQuery * (queries.count + 1);
  path_ = handful ? Path::kAlong : Path::kAcross;
  if (handful && queries.count == 1) path_ = Path::kSingle;
  if (is_distance && width <= kMostSubtracted) path_ = Path::kSubtract;
  in_place_ = path_ == Path::kSubtract && !wide_;
  pitch_ = in_place_ ? width : round_up(width, lanes() / 2);
  const int64_t staged = path_ == Path::kSingle ? lanes() : pitch_;  // The floats for a row.
  // The more rows a block has, the tighter is the bound by the time that they are sifted.
  block_rows_ = is_along()
                    ? rows_that_fit(kBytesInL1, staged * 4, kRowGroup, corpus.count)
                    : rows_that_fit(kBytesInL2, (staged + lanes()) * 4, kRowGroup, corpus.count);

  // The most roundings that a term goes through, with a few to spare for the margins' own.
  const int64_t roundings = std::min(width, kScreenLeaf) + (2 * width / lanes()) + 16;
  const double most = static_cast<double>(roundings) * kUnit;
  rounding_ = most < 0x1p-4 ? most / (1 - most) : HUGE_VAL;
  const double result = rounding_of(scoring.rounded_to) + (8 * kUnit);
  double relative = metric_ == Metric::kDistance ? result * (2 + result) : result;
  if (is_distance)
    relative += path_ == Path::kSubtract ? rounding_ + (wide_ ? 2 * kShare : 0) : 6 * rounding_;
  const bool is_float16 = scoring.rounded_to == Type::kF16;
  constexpr float kGreatestFloat16 = 65504;
  margins_ = {static_cast<float>(std::min(relative / (1 - std::min(relative, 0.25)), 0.49)), 0, 1,
              -kInfinity, is_distance ? kCeiling : std::numeric_limits<float>::max()};
  // Float16 has a fixed step near 0, and may round to infinity. A cosine's slack has the step.
  if (is_float16 && is_distance) margins_.absolute = 0x1p-37F;
  if (is_float16 && is_distance) margins_.ceiling = kGreatestFloat16 * kGreatestFloat16;
  if (is_float16 && metric_ == Metric::kDot) {
    margins_.absolute = 0x1p-24F;
    margins_.floor = -kGreatestFloat16;
    margins_.ceiling = kGreatestFloat16;
  }
  if (!(relative < 0.25)) margins_.absolute = kInfinity;

  const int64_t all_lanes = round_up(queries.count, lanes());
  const int64_t read_width = std::max(width, kWidestVector);
  centre_ = reinterpret_cast<char*>(take_filled(room, read_width, 0.0));
  converted_ = reinterpret_cast<char*>(room.take<double>((kRowGroup * width) + kWidestVector));
  one_row_ = room.take<double>(width);
  kinds_ = take_filled(room, queries.count, Kind::kOrdinary);
  queries_ = is_along() ? take_filled(room, round_up(queries.count, 4) * pitch_, 0.0F)
                        : room.take<float>(all_lanes * width);
  query_terms_ = take_filled(room, all_lanes, 0.0F);
  slacks_ = take_filled(room, all_lanes, 0.0F);
  rows_ = take_filled(room, block_rows_ * staged, 0.0F);
  squares_ = take_filled(room, block_rows_, 1.0F);
  row_terms_ = is_distance ? squares_ : take_filled(room, block_rows_, 0.0F);
  row_factors_ = take_filled(room, block_rows_, is_distance ? -2.0F : -1.0F);
  scores_ = room.take<float>(block_rows_ * lanes());
  if (is_along()) std::fill_n(scores_, block_rows_ * lanes(), 0);

  if (is_distance && !in_place_ && wide_) take_medians(reinterpret_cast<double*>(centre_), queries);
  if (is_distance && !in_place_ && !wide_) take_medians(reinterpret_cast<float*>(centre_), queries);
  stage_queries(queries);
}

void Screen::stage_queries(const Rows& queries) {
  if (in_place_) {
    // Differences of the elements themselves have only relative errors.
    to_panels(queries_, lanes(), queries);
    std::fill_n(slacks_, queries.count, kLeastSquare);
    return;
  }
  // Whole panels, and whole groups of rows.
  const int64_t at_once = std::max(block_rows_ / lanes(), int64_t{1}) * lanes();
  memory::Room room;
  float* staged = is_along() ? queries_ : take_filled(room, at_once * pitch_, 0.0F);
  for (int64_t first = 0; first < queries.count; first += at_once) {
    const Rows some = queries.slice(first, at_once);
    centre(some, staged, query_terms_ + first);
    for (int64_t i = first; i < first + some.count; ++i) {
      float& square = query_terms_[i];
      if (!is_moderate(square)) {
        kinds_[i] = kind_of(queries.slice(i, 1));
        if (metric_ == Metric::kCosine)
          rescale(queries.slice(i, 1), staged + ((i - first) * pitch_), &square);
      }
      slacks_[i] = slack_for(square);
    }
    if (!is_along())
      to_panels(queries_ + (first * some.width), lanes(),
                Rows::of(staged, some.count, some.width, pitch_));
  }
  if (metric_ != Metric::kDistance) std::fill_n(query_terms_, round_up(queries.count, lanes()), 0);
}

float Screen::slack_for(float square) const {
  if (!(square <= kGreatestQuerySquare)) return kInfinity;
  const double size = (square * (1 + rounding_)) + kLeastSquare;
  if (path_ == Path::kSubtract)
    return static_cast<float>((size * 8 * kUnit * kUnit / kShare) + kLeastSquare);
  if (metric_ == Metric::kDistance) return static_cast<float>(9 * rounding_ * size);
  return static_cast<float>((metric_ == Metric::kCosine ? 2 : 1) * rounding_ * std::sqrt(size));
}

void Screen::centre(const Rows& rows, float* to, float* squares, Ahead ahead,
                    const float* query) const {
  const auto run = [&](const Rows& from, int64_t first) {
    kernels_.centre[index_of(from.type)]({from.data, from.row_stride, from.count, from.width,
                                          centre_, to + (first * (query == nullptr ? pitch_ : 1)),
                                          pitch_, squares + first, first == 0 ? ahead : Ahead{},
                                          query});
  };
  const Type type = wide_ ? Type::kF64 : Type::kF32;
  const bool has_kernel =
      wide_ ? rows.type == type : kernels_.centre[index_of(rows.type)] != nullptr;
  // The kernel reads past the end of a narrow row, which only the rows that follow make safe.
  const int64_t overread = std::max<int64_t>(lanes() / 2 - rows.width, 0) * size_of(rows.type);
  int64_t as_they_are = has_kernel && rows.has_dense_rows() ? rows.count : 0;
  if (overread > 0) {
    const int64_t unsafe = rows.row_stride > 0 ? detail::ceil_div(overread, rows.row_stride) : 0;
    as_they_are = unsafe == 0 ? 0 : std::max<int64_t>(as_they_are - unsafe, 0) / 4 * 4;
  }
  if (as_they_are > 0) run(rows.slice(0, as_they_are), 0);
  for (int64_t first = as_they_are; first < rows.count; first += kRowGroup) {
    const Rows some = rows.slice(first, kRowGroup);
    const Rows converted = Rows::in(converted_, type, some.count, some.width, some.width);
    to_buffer(converted, some);
    run(converted, first);
  }
}

// Leaves the row in one_row_.
Screen::Kind Screen::kind_of(const Rows& row) const {
  to_buffer(Rows::of(one_row_, 1, row.width, row.width), row);
  const std::span elements(one_row_, row.width);
  if (std::ranges::all_of(elements, [](double x) { return x == 0; })) return Kind::kZero;
  if (std::ranges::any_of(elements, [](double x) { return std::isnan(x); })) return Kind::kNan;
  const bool finite = std::ranges::all_of(elements, [](double x) { return std::isfinite(x); });
  return finite ? Kind::kOrdinary : Kind::kInfinite;
}

// A cosine does not change with a row's size, so one that is huge or tiny is brought near 1.
void Screen::rescale(const Rows& row, float* to, float* square) const {
  const Kind kind = kind_of(row);
  if (kind != Kind::kOrdinary) {
    *square = kind == Kind::kZero ? 1 : std::numeric_limits<float>::quiet_NaN();
    return;
  }
  double greatest = 0;
  for (int64_t d = 0; d < row.width; ++d) greatest = std::max(greatest, std::abs(one_row_[d]));
  double sum = 0;
  for (int64_t d = 0; d < row.width; ++d) {
    const double scaled = one_row_[d] / greatest;
    to[d] = static_cast<float>(scaled);
    sum += scaled * scaled;
  }
  *square = static_cast<float>(sum);
}

void Screen::rescale_in_block(const Rows& rows, int64_t index) const {
  const Rows row = rows.slice(index, 1);
  if (path_ != Path::kSingle) return rescale(row, rows_ + (index * pitch_), squares_ + index);
  auto* scaled = reinterpret_cast<float*>(converted_);
  std::fill_n(scaled, row.width, 0);
  rescale(row, scaled, squares_ + index);
  rows_[index] = static_cast<float>(std::inner_product(scaled, scaled + row.width, queries_, 0.0));
}

Margins Screen::stage_block(int64_t first) {
  const Rows rows = corpus_.slice(first, block_rows_);
  next_block_ = corpus_.slice(first + rows.count, block_rows_);
  block_ = Rows::of(rows_, rows.count, rows.width, pitch_);
  if (in_place_) {
    if (rows.type == Type::kF32 && rows.has_dense_rows()) block_ = rows;
    if (block_.data != rows.data) to_buffer(block_, rows);
    return margins_;
  }
  centre(rows, rows_, squares_, path_ == Path::kAlong ? ahead(0, 2) : Ahead{},
         path_ == Path::kSingle ? queries_ : nullptr);
  const std::span squares(squares_, rows.count);
  Margins margins = margins_;
  if (metric_ == Metric::kDistance) {
    for (float& square : squares) square = square <= kGreatestSquare ? square : kInfinity;
  } else if (metric_ == Metric::kCosine) {
    for (int64_t i = 0; i < rows.count; ++i) {
      if (!is_moderate(squares[i])) rescale_in_block(rows, i);
    }
    kernels_.invert(row_factors_, squares_, rows.count);
  } else {
    float greatest = 0;  // A row with a NaN is last anyway.
    for (const float square : squares) greatest = std::max(greatest, square);
    const double size = (greatest * (1 + rounding_)) + kLeastSquare;
    margins.reach = greatest <= kGreatestSquare ? static_cast<float>(std::sqrt(size)) : kInfinity;
  }
  return margins;
}

// One of some equal parts of the next block, if its rows are dense.
Ahead Screen::ahead(int64_t part, int64_t parts) const {
  if (next_block_.count == 0 || !next_block_.is_dense()) return {};
  const int64_t share = next_block_.count * next_block_.width * size_of(next_block_.type) / parts;
  return {next_block_.data + (part * share), share};
}

const float* Screen::scores(int64_t panel) {
  const int64_t first = panel * lanes();
  auto kernel = path_ == Path::kAcross ? kernels_.across : kernels_.subtract;
  Ahead part = ahead(panel, detail::ceil_div(query_count_, lanes()));
  if (is_along()) kernel = kernels_.along;
  if (path_ == Path::kAlong) part = ahead(1, 2);
  kernel({block_.width, reinterpret_cast<const float*>(block_.data), block_.row_stride / 4,
          block_.count, row_terms_, row_factors_, queries_ + (first * block_.width),
          query_terms_ + first, std::min(lanes(), query_count_ - first), scores_, part});
  return scores_;
}

}  // namespace mylib::pairwise
