#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/view_copy.h>

#include "mylib/ops/pairwise/problem.h"
#include "mylib/ops/reduce/point.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

using pairwise::Metric;

constexpr Reads<int64_t> kNeighbours{"k"};
constexpr Reads<std::string> kMetric{"metric"};

// Derivatives are summed and multiplied in this type.
at::Tensor at_least_float(const at::Tensor& x) {
  return x.is_floating_point() ? x.to(at::toOpMathType(x.scalar_type())) : x;
}

// As a copy, since DTensor refuses a view that merges uneven shards.
at::Tensor reshaped(const at::Tensor& x, c10::SymIntArrayRef sizes) {
  return x.dim() == std::ssize(sizes) ? x : at::view_copy_symint(x, sizes);
}

// Each query beside the rows that were chosen for it, as a call of the reduction that scores them.
class ChosenPairs {
 public:
  ChosenPairs(const Call& call, Metric metric) : corpus_(call.other), places_(call.per_sample) {
    // Indices count within one matrix of the corpus, and places through all of them.
    at::SymDimVector batch(corpus_.sym_sizes());
    batch.pop_back_n(2);
    c10::SymInt matrices = 1;
    for (const c10::SymInt& size : batch) matrices *= size;
    all_rows_ = matrices * corpus_.sym_size(-2);
    if (!batch.empty()) {
      batch.append({1, 1});
      const at::Tensor numbers = places_.new_ones_symint({matrices}).cumsum(0) - 1;
      places_ = places_ + (numbers * at::Scalar(corpus_.sym_size(-2))).view_symint(batch);
    }
    sizes_.assign(places_.sym_sizes().begin(), places_.sym_sizes().end());
    sizes_.push_back(corpus_.sym_size(-1));
    places_ = reshaped(places_, {places_.sym_numel()});
    call_ = {.self = spread(0, call.self), .other = spread(1, corpus_), .dims = {-1}};
    if (metric == Metric::kDot) op_ = &find_operator("mylib::dot");
    if (metric == Metric::kDistance) {
      op_ = &find_operator("mylib::distance");
      call_.parameters = {{"ord", 2.0}};
    }
    if (metric != Metric::kCosine) return;
    // A row of zeros has no direction, so its pairs get no slope.
    op_ = &find_operator("mylib::cosine_similarity");
    call_.parameters = {{"eps", 0.0}};
    std::array<at::Tensor, 2> is_zero;
    for (const size_t k : {0, 1}) {
      at::Tensor& rows = call_.*kInputs[k];
      is_zero[k] = (rows == 0).all(-1);
      rows = rows.masked_fill(is_zero[k].unsqueeze(-1), 1);
    }
    is_flat_ = is_zero[0] | is_zero[1];
  }

  PerInput backward(const at::Tensor& gradient, Needed needed) const {
    PerInput results = op_->backward(call_, {masked(gradient)}, needed);
    if (needed[0]) results[0] = results[0].squeeze(-2);
    if (needed[1]) {
      const c10::SymInt width = corpus_.sym_size(-1);
      const at::Tensor terms = reshaped(results[1], {places_.sym_numel(), width});
      results[1] = reshaped(terms.new_zeros_symint({all_rows_, width}).index_add(0, places_, terms),
                            corpus_.sym_sizes());
    }
    return results;
  }

  at::Tensor tangent(PerInput tangents) const {
    for (const size_t k : {0, 1}) {
      if (tangents[k].defined()) tangents[k] = spread(k, tangents[k]);
    }
    return masked(op_->result_tangents(call_, tangents)[0]);
  }

 private:
  // An input, or its tangent, as (..., M, 1, D) or (..., M, k, D).
  at::Tensor spread(size_t input, const at::Tensor& rows) const {
    if (input == 0) return at_least_float(rows.unsqueeze(-2));
    const at::Tensor all = reshaped(rows, {all_rows_, rows.sym_size(-1)});
    return at_least_float(reshaped(all.index_select(0, places_), sizes_));
  }

  at::Tensor masked(const at::Tensor& each_pair) const {
    return is_flat_.defined() ? each_pair.masked_fill(is_flat_, 0) : each_pair;
  }

  at::Tensor corpus_;
  at::Tensor places_;
  at::SymDimVector sizes_;  // Of all chosen rows.
  c10::SymInt all_rows_;
  const Operator* op_ = nullptr;
  Call call_;
  at::Tensor is_flat_;
};

struct Nearest : Operator {
  Nearest()
      : Operator(
            "mylib::knn(Tensor queries, Tensor corpus, int k, *, str metric=\"l2\") -> (Tensor "
            "values, Tensor indices)") {}

  Metric metric_of(const Call& call) const {
    const std::string metric = kMetric(call);
    if (metric == "l2") return Metric::kDistance;
    if (metric == "cosine") return Metric::kCosine;
    TORCH_CHECK(metric == "dot", name(), ": metric must be 'l2', 'cosine' or 'dot', got '", metric,
                "'");
    return Metric::kDot;
  }

  // Checks the call.
  PairShape shape_of(const Call& call) const {
    PairShape shape(*this, call);
    metric_of(call);
    const c10::SymInt rows = call.other.sym_size(-2);
    const int64_t k = kNeighbours(call);
    TORCH_SYM_CHECK(rows.sym_ge(k) & c10::SymBool(k >= 0), name(), ": k is ", k,
                    ", but must be from 0 to ", rows, ", the number of rows in corpus");
    return shape;
  }

  Results run(const Call& call, bool compute) const override {
    const PairShape shape = shape_of(call);
    const int64_t k = kNeighbours(call);
    const at::SymDimVector sizes = shape.sizes(call.self.sym_size(-2), k);
    const at::Tensor values = new_result(call.self, sizes, shape.dtype, compute);
    const at::Tensor indices = new_result(call.self, sizes, at::kLong, compute);
    if (!compute || values.numel() == 0) return {values, indices};
    auto* found = indices.mutable_data_ptr<int64_t>();
    if (call.self.size(-1) > 0) {
      pairwise::nearest(pair_problem(call.self, call.other, shape), metric_of(call), k,
                        to_write(values), found);
    } else {  // Without columns, all scores are 0.
      values.zero_();
      for (int64_t i = 0; i < indices.numel(); ++i) found[i] = i % k;
    }
    return {values, indices};
  }

  static at::Tensor all_scores(const at::Tensor& queries, const at::Tensor& corpus, Metric metric) {
    if (metric == Metric::kDistance)
      return find_operator("mylib::cdist")({.self = queries, .other = corpus})[0];
    if (metric == Metric::kDot) return queries.matmul(corpus.mT());
    const auto direction = [](const at::Tensor& rows) {
      const at::Tensor norm = at::linalg_vector_norm(rows, 2, -1, true);
      return (rows / norm.masked_fill(norm == 0, 1)).masked_fill(norm == 0, 0);
    };
    return direction(queries).matmul(direction(corpus).mT());
  }

  Results decompose(const Call& call) const override {
    const at::ScalarType dtype = shape_of(call).dtype;
    const at::ScalarType working = working_type(call, dtype);
    const Metric metric = metric_of(call);
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const at::Tensor scores =
        all_scores(call.self.to(working), call.other.to(working), metric).to(dtype);
    // An ascending sort has NaN last.
    const at::Tensor costs = metric == Metric::kDistance ? scores.detach() : -scores.detach();
    const at::Tensor indices = find_operator("mylib::topk")(
        {.self = costs,
         .dims = {-1},
         .parameters = {{"k", kNeighbours(call)}, {"largest", false}}})[1];
    return {scores.gather(-1, indices), indices};
  }

  bool keeps_indices() const override { return true; }

  PerInput backward(const Call& call, const Results& gradients, Needed needed) const override {
    PerInput results = ChosenPairs(call, metric_of(call)).backward(gradients[0], needed);
    for (const size_t k : {0, 1}) {
      if (needed[k]) results[k] = results[k].to((call.*kInputs[k]).scalar_type());
    }
    return results;
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    return {ChosenPairs(call, metric_of(call)).tangent(tangents).to(shape_of(call).dtype),
            at::Tensor()};
  }

  Results batched(const Call& call, Call stacked) const override {
    shape_of(call);
    return (*this)(with_batches_aligned(std::move(stacked)));
  }
};

const Published<Nearest> knn;

}  // namespace
}  // namespace mylib::ops
