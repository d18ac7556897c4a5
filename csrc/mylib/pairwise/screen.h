// Float32 estimates of the scores of some queries, with margins that the exact scores are within.
// docs/neighbours.md derives those. Less is better, so an estimate stands for the square of a
// distance, for minus a dot product, or for minus a cosine times the query's norm.
#pragma once

#include "mylib/memory/room.h"
#include "mylib/pairwise/exact.h"
#include "mylib/pairwise/kernels/kernels.h"

namespace mylib::pairwise {

class Screen {
 public:
  // Takes its memory from `room`, and borrows the rest.
  Screen(memory::Room& room, const Scoring& scoring, const Rows& queries, const Rows& corpus);

  const ScreenKernels& kernels() const { return kernels_; }
  int64_t lanes() const { return kernels_.lanes; }  // Queries in a panel.
  int64_t block_rows() const { return block_rows_; }

  // For each lane of all panels.
  const float* slacks() const { return slacks_; }
  // Whether the query is all zeros, and whether it has a NaN.
  bool is_zero(int64_t query) const { return kinds_[query] == Kind::kZero; }
  bool has_nan(int64_t query) const { return kinds_[query] == Kind::kNan; }

  // Readies the block of the corpus that starts at that row.
  Margins stage_block(int64_t first);
  // A row of lanes for each row of that block. They last until the next call.
  const float* scores(int64_t panel);

 private:
  enum class Path : uint8_t { kAcross, kSubtract, kAlong, kSingle };
  enum class Kind : uint8_t { kOrdinary, kZero, kNan, kInfinite };

  void stage_queries(const Rows& queries);
  void centre(const Rows& rows, float* to, float* squares, Ahead ahead = {},
              const float* query = nullptr) const;
  Kind kind_of(const Rows& row) const;
  void rescale(const Rows& row, float* to, float* square) const;
  void rescale_in_block(const Rows& rows, int64_t index) const;
  bool is_along() const { return path_ == Path::kAlong || path_ == Path::kSingle; }
  float slack_for(float square) const;
  Ahead ahead(int64_t part, int64_t parts) const;

  const ScreenKernels& kernels_ = screen_kernels();
  Metric metric_;
  Rows corpus_;
  int64_t query_count_;
  bool wide_;  // Whether some elements may not fit float32.
  Path path_;
  bool in_place_;  // Whether rows are read as they are, and not centred.
  int64_t pitch_;
  int64_t block_rows_;
  double rounding_;  // The relative error of a sum.
  Margins margins_;

  char* centre_;
  char* converted_;
  double* one_row_;
  Kind* kinds_;
  float* queries_;
  float* query_terms_;
  float* slacks_;
  float* rows_;
  float* squares_;
  float* row_terms_;
  float* row_factors_;
  float* scores_;

  Rows block_{};  // As the kernels read it.
  Rows next_block_{};
};

}  // namespace mylib::pairwise
