// Each query has a list of the rows that the screen has not ruled out, and a bound that falls as
// better rows come. Only what is still within the bound at the end, or when a list stays full, is
// scored exactly.
#include "mylib/pairwise/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/pairwise/screen.h"
#include "mylib/select/select.h"

namespace mylib::pairwise {
namespace {

constexpr int64_t kLastKey = std::numeric_limits<int64_t>::max();

// Its own inverse. It puts the bits of doubles in their order.
int64_t ordered(int64_t bits) { return bits < 0 ? bits ^ kLastKey : bits; }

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
    // Many pairs at a time repay a call of the reduce family.
    constexpr size_t kManyPairs = 512;
    for (int64_t query = 0; query < queries_.count; ++query) {
      drop_the_ruled_out(query);
      enlist(query);
      if (pairs_.size() >= kManyPairs) score_the_enlisted();
    }
    score_the_enlisted();
  }

 private:
  void sift_block(int64_t first) {
    // The least of 3 k groups give a bound that few more than k rows are within.
    constexpr int64_t kGroupsPerNeighbour = 3;
    constexpr int64_t kLargestGroup = 32;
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
    enlist(query);
    score_the_enlisted();
    // Later rows lose a tie, so nothing can join k that have the best score there is.
    if (best_[((query + 1) * k_) - 1].key <= ideal_key(query))
      open_[query / lanes_] &= ~(uint64_t{1} << (query % lanes_));
  }

  int64_t ideal_key(int64_t query) const {
    if (screen_.has_nan(query)) return kLastKey;
    double ideal = scoring_.metric == Metric::kCosine ? 1 : HUGE_VAL;
    if (scoring_.metric == Metric::kDistance || screen_.is_zero(query)) ideal = 0;
    return Neighbour::of(scoring_.metric, ideal, 0).key;
  }

  void drop_the_ruled_out(int64_t query) {
    const std::span<Candidate> list = list_of(query);
    float& bound = bounds_[query];
    if (kept_ == 0 && std::ssize(list) > k_) bound = std::min(bound, kth_upper_end(list));
    int64_t size = 0;
    for (const Candidate& candidate : list) {
      list[size] = candidate;
      size += list[size].lower > bound ? 0 : 1;
    }
    sizes_[query] = size;
  }

  float kth_upper_end(std::span<const Candidate> list) const {
    const std::array size{std::ssize(list)};
    const std::array stride{int64_t{sizeof(Candidate) / sizeof(float)}};
    float upper = 0;
    select::element_at({{reinterpret_cast<const char*>(&list[0].upper), Type::kF32, size, stride},
                        only(0),
                        {reinterpret_cast<char*>(&upper), Type::kF32, nullptr, stride, 0}},
                       k_ - 1);
    return upper;
  }

  // Moves a query's list to those that wait for their scores.
  void enlist(int64_t query) {
    for (const Candidate& candidate : list_of(query)) pairs_.push_back({query, candidate.index});
    sizes_[query] = 0;
  }

  void score_the_enlisted() {
    scores_.resize(pairs_.size());
    score_pairs(scoring_, queries_, corpus_, pairs_, scores_.data());
    for (size_t i = 0; i < pairs_.size();) {
      const int64_t query = pairs_[i].left;
      Neighbour* const best = best_ + (query * k_);
      // What does not beat the k-th so far needs no sorting.
      const Neighbour last = scored_[query] == k_ ? best[k_ - 1] : Neighbour{kLastKey, kLastKey};
      merged_.assign(best, best + scored_[query]);
      for (; i < pairs_.size() && pairs_[i].left == query; ++i) {
        const Neighbour found = Neighbour::of(scoring_.metric, scores_[i], pairs_[i].right);
        if (found < last) merged_.push_back(found);
      }
      if (std::ssize(merged_) == scored_[query]) continue;
      std::ranges::sort(merged_);
      scored_[query] = std::min(std::ssize(merged_), k_);
      std::copy_n(merged_.begin(), scored_[query], best);
    }
    pairs_.clear();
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
  int64_t* scored_;  // How many of each query's best are filled in.

  std::vector<Pair> pairs_;
  std::vector<double> scores_;
  std::vector<Neighbour> merged_;
};

}  // namespace

// Adding 0 makes -0 equal to it.
Neighbour Neighbour::of(Metric metric, double score, int64_t index) {
  const double cost = (metric == Metric::kDistance ? score : -score) + 0.0;
  return {std::isnan(score) ? kLastKey : ordered(std::bit_cast<int64_t>(cost)), index};
}

double Neighbour::score(Metric metric) const {
  const auto cost = std::bit_cast<double>(ordered(key));
  return metric == Metric::kDistance ? cost : 0.0 - cost;
}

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
