// Each query has a list of the rows that the screen has not ruled out, and a bound that falls as
// better rows come. Only what is still within the bound at the end, or when a list stays full, is
// scored exactly.
#include "mylib/pairwise/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/order/order.h"
#include "mylib/pairwise/screen.h"
#include "mylib/parallel/range.h"

namespace mylib::pairwise {
namespace {

constexpr int64_t kLastKey = Neighbour::kLastKey;

int64_t capacity_for(int64_t k) {
  constexpr int64_t kSpare = 16;
  return (3 * k) + kSpare;
}

// The kernel's sorted lists take k steps for a whole panel, whenever any query gains. Otherwise a
// bound falls only when its list is full.
bool is_worth_sorting(int64_t k, int64_t queries) {
  constexpr int64_t kLongest = 128;
  constexpr int64_t kStepsPerQuery = 32;
  return k <= std::min(kLongest, kStepsPerQuery * queries);
}

class Search {
 public:
  Search(const Scoring& scoring, const Rows& queries, const Rows& corpus, int64_t k,
         Neighbour* best)
      : scoring_(scoring),
        queries_(queries),
        corpus_(corpus),
        k_(k),
        best_(best),
        screen_(room_, scoring, queries, corpus),
        lanes_(screen_.lanes()),
        capacity_(std::min(capacity_for(k), corpus.count + 1)),
        kept_(is_worth_sorting(k, queries.count) ? k : 0) {
    const int64_t all_lanes = round_up(queries.count, lanes_);
    bounds_ = room_.take<float>(all_lanes * (1 + kept_));
    least_ = bounds_ + all_lanes;
    std::fill_n(bounds_, all_lanes * (1 + kept_), HUGE_VALF);
    sizes_ = room_.take<int64_t>(2 * queries.count);
    scored_ = sizes_ + queries.count;
    std::fill_n(sizes_, 2 * queries.count, 0);
    lists_ = room_.take<Candidate>(queries.count * capacity_);
    open_ = room_.take<uint64_t>(all_lanes / lanes_);
    for (int64_t first = 0; first < queries.count; first += lanes_)
      open_[first / lanes_] = (uint64_t{1} << std::min(lanes_, queries.count - first)) - 1;
  }

  void run() {
    for (int64_t first = 0; first < corpus_.count; first += screen_.block_rows()) sift_block(first);
    for (int64_t query = 0; query < queries_.count; ++query) drop_the_ruled_out(query);
    // Many queries at a time repay the calls of the reduce and select families.
    constexpr int64_t kMostRivals = 8192;
    const int64_t at_once = detail::ceil_div(kMostRivals, k_ + capacity_);
    for (int64_t first = 0; first < queries_.count; first += at_once)
      settle({first, std::min(first + at_once, queries_.count)});
  }

 private:
  void sift_block(int64_t first) {
    // The least of 3 k groups give a bound that few more than k rows are within.
    constexpr int64_t kGroupsPerNeighbour = 3;
    const Margins margins = screen_.stage_block(first);
    const int64_t rows = std::min(screen_.block_rows(), corpus_.count - first);
    const int64_t group = std::clamp((first + rows) / (kGroupsPerNeighbour * k_),
                                     detail::ceil_div(rows, kMostGroups), kLargestGroup);
    for (int64_t query = 0; query < queries_.count; query += lanes_) {
      const int64_t panel = query / lanes_;
      if (open_[panel] == 0) continue;
      const auto make_room = [&](int64_t lane) { shorten(query + lane); };
      screen_.kernels().sift({screen_.scores(panel), rows, first, margins, open_[panel],
                              screen_.slacks() + query, bounds_ + query, least_ + (query * kept_),
                              kept_, group, lists_ + (query * capacity_), sizes_ + query, capacity_,
                              make_room});
    }
  }

  std::span<Candidate> list_of(int64_t query) const {
    return {lists_ + (query * capacity_), static_cast<size_t>(sizes_[query])};
  }

  void shorten(int64_t query) {
    drop_the_ruled_out(query);
    if (2 * sizes_[query] <= k_ + capacity_) return;
    settle({query, query + 1});
    // Later rows lose a tie, so nothing can join k that have the best score there is.
    if (best_[((query + 1) * k_) - 1].key <= ideal_key(query))
      open_[query / lanes_] &= ~(uint64_t{1} << (query % lanes_));
  }

  int64_t ideal_key(int64_t query) const {
    if (screen_.has_nan(query)) return kLastKey;
    double ideal = scoring_.metric == Metric::kCosine ? 1 : HUGE_VAL;
    if (scoring_.metric == Metric::kDistance || screen_.is_zero(query)) ideal = 0;
    return Neighbour::key_of(scoring_.metric, ideal);
  }

  void drop_the_ruled_out(int64_t query) {
    const std::span<Candidate> list = list_of(query);
    if (kept_ == 0 && std::ssize(list) > k_)
      bounds_[query] = std::min(bounds_[query], kth_upper_end(list));
    const float bound = bounds_[query];
    int64_t size = 0;
    for (const Candidate candidate : list) {
      list[size] = candidate;
      size += candidate.lower > bound ? 0 : 1;
    }
    sizes_[query] = size;
  }

  float kth_upper_end(std::span<const Candidate> list) const {
    const std::array size{std::ssize(list)};
    const std::array stride{int64_t{sizeof(Candidate) / sizeof(float)}};
    float upper = 0;
    order::element_at(
        {{&list[0].upper, Type::kF32, size, stride}, only(0), {&upper, Type::kF32, {}, {}}},
        k_ - 1);
    return upper;
  }

  // Scores the lists of some queries, and empties them into those queries' best.
  void settle(Range queries) {
    const auto sizes = std::span(sizes_ + queries.start, queries.size());
    pairs_.resize(std::reduce(sizes.begin(), sizes.end()));
    Pair* pair = pairs_.data();
    int64_t longest = 0;
    for (int64_t query = queries.start; query < queries.stop; ++query) {
      for (const Candidate& candidate : list_of(query)) *pair++ = {query, candidate.index};
      longest = std::max(longest, scored_[query] + sizes_[query]);
    }
    scores_.resize(pairs_.size());
    score_pairs(scoring_, queries_, corpus_, pairs_, scores_.data());

    if (line_up(queries, longest)) keep_the_best(queries, longest);
    std::ranges::fill(sizes, 0);
  }

  // Gives each query a row of `length` rivals: its best so far and then its list, so that equal
  // ones are in order of index. Returns whether any query's best will change.
  bool line_up(Range queries, int64_t length) {
    rival_keys_.assign(queries.size() * length, kLastKey);
    rival_indices_.resize(queries.size() * length);
    const Metric metric = scoring_.metric;
    const double* score = scores_.data();
    bool changes = false;
    for (int64_t query = queries.start; query < queries.stop; ++query) {
      int64_t* key = rival_keys_.data() + ((query - queries.start) * length);
      int64_t* index = rival_indices_.data() + ((query - queries.start) * length);
      for (const Neighbour& each : std::span(best_ + (query * k_), scored_[query])) {
        *key++ = each.key;
        *index++ = each.index;
      }
      const int64_t* const first_new = key;
      for (const Candidate& candidate : list_of(query)) {
        *key++ = Neighbour::key_of(metric, *score++);
        *index++ = candidate.index;
      }
      changes = changes || scored_[query] == 0 ||
                std::ranges::any_of(std::span(first_new, sizes_[query]),
                                    [&](int64_t each) { return each < first_new[-1]; });
    }
    return changes;
  }

  void keep_the_best(Range queries, int64_t length) {
    const int64_t k = k_;
    const std::array sizes{queries.size(), length};
    const std::array strides{length, int64_t{1}};
    const std::array sizes_of_places{queries.size(), k};
    const std::array strides_of_places{k, int64_t{1}};
    places_.resize(queries.size() * k);
    order::top({{rival_keys_.data(), Type::kI64, sizes, strides},
                only(1),
                {},
                {places_.data(), Type::kI64, sizes_of_places, strides_of_places},
                1},
               k, /*greatest=*/false);
    Neighbour* best = best_ + (queries.start * k);
    for (int64_t row = 0; row < queries.size(); ++row) {
      for (const int64_t place : std::span(places_).subspan(row * k, k))
        *best++ = {rival_keys_[(row * length) + place], rival_indices_[(row * length) + place]};
      scored_[queries.start + row] = k;
    }
  }

  const Scoring& scoring_;
  const Rows& queries_;
  const Rows& corpus_;
  int64_t k_;
  Neighbour* best_;
  memory::Room room_;
  Screen screen_;
  int64_t lanes_;
  int64_t capacity_;
  int64_t kept_;

  // As in Sifting, for all panels.
  float* bounds_;
  float* least_;
  Candidate* lists_;
  int64_t* sizes_;
  uint64_t* open_;
  int64_t* scored_;  // How many of each query's best are filled in: none, or all k.

  std::vector<Pair> pairs_;
  std::vector<double> scores_;
  std::vector<int64_t> rival_keys_;
  std::vector<int64_t> rival_indices_;
  std::vector<int64_t> places_;
};

}  // namespace

void search(const Scoring& scoring, const Rows& queries, const Rows& corpus, int64_t first_index,
            int64_t k, Neighbour* best) {
  Search(scoring, queries, corpus, k, best).run();
  for (Neighbour& each : std::span(best, queries.count * k)) each.index += first_index;
}

int64_t bytes_per_query(int64_t width, int64_t k) {
  constexpr int64_t kFloat = sizeof(float);
  return ((width + k) * kFloat) + (capacity_for(k) * int64_t{sizeof(Candidate)}) +
         (k * int64_t{sizeof(Neighbour)});
}

}  // namespace mylib::pairwise
