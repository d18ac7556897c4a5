// Buffers have their exact size, so that AddressSanitizer sees any byte too many.
#include "mylib/reduce/reduce.h"

#include <bit>

#include "mylib/reduce/plan.h"
#include "mylib/simd/short_call.h"
#include "problem.h"
#include "support.h"

namespace mylib::testing {
namespace {

Reduction with(auto reduction, auto... parameters) {
  return [=](const reduce::Problem& problem) { reduction(problem, parameters...); };
}

using Reduce = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Reduce, ::testing::ValuesIn(available_isas()), parameter_name);

void check(const Sizes& sizes, DimSet reduced, Type type) {
  SCOPED_TRACE(::testing::PrintToString(sizes) + " over " + std::to_string(reduced));
  Problem problem(sizes, reduced, type);
  ASSERT_EQ(problem.run(reduce::dot, 2),
            problem.by_plain_loop([](double sum, double a, double b) { return sum + (a * b); }));
  const std::vector<double> powers =
      problem.by_plain_loop([](double sum, double a, double) { return sum + std::exp(a); });
  problem.run(reduce::logsumexp, 1);
  for (size_t i = 0; i < powers.size(); ++i)
    ASSERT_NEAR(problem.results[i], std::log(powers[i]), 1e-12);
  if (!is_floating(type)) return;  // Extremes keep their type, and the results here are float64.
  ASSERT_EQ(problem.run(reduce::amax, 1),
            problem.by_plain_loop([](double most, double a, double) { return std::max(most, a); }));
}

constexpr std::array kSomeTypes{Type::kF64, Type::kF32, Type::kBF16,
                                Type::kF16, Type::kI8,  Type::kI16};

TEST_P(Reduce, EveryLengthAlongAndAcross) {
  for (const Type type : kSomeTypes) {
    for (int64_t n = 1; n < 135; ++n) {
      for (const DimSet reduced : {1, 2}) {
        check({3, n}, reduced, type);
        check({n, 3}, reduced, type);
      }
    }
  }
}

TEST_P(Reduce, EverySetOfDimensions) {
  for (const Type type : {Type::kF32, Type::kU8, Type::kI32}) {
    for (DimSet reduced = 0; reduced < 16; ++reduced) {
      check({3, 70, 2, 19}, reduced, type);
      check({17, 5, 130, 3}, reduced, type);
      check({8, 130, 5, 4}, reduced, type);
      check({130, 7, 3, 2}, reduced, type);
    }
  }
}

TEST_P(Reduce, MapsInPlaceAlongAndAcross) {
  for (int64_t n = 1; n < 135; ++n) {
    for (const auto& [sizes, reduced] :
         {std::pair{Sizes{3, n}, 1}, {{3, n}, 2}, {{n, 3}, 1}, {{n, 3}, 2}}) {
      Problem problem(sizes, reduced, Type::kF32);
      const std::vector<double> norms = problem.run(with(reduce::vector_norm, 1), 1);
      problem.call.per_element[0] = problem.call.inputs[0];
      problem.run(with(reduce::normalize, 1, 1), 1);
      for (int64_t i = 0; i < 3 * n; ++i) {
        const double norm = std::max(norms[reduced == 1 ? i % sizes[1] : i / sizes[1]], 1.0);
        ASSERT_FLOAT_EQ(reinterpret_cast<const float*>(problem.a.data())[i],
                        problem.values[i] / norm);
      }
    }
  }
}

TEST_P(Reduce, EmptyDimensionsKeptOrReduced) {
  for (const Sizes& sizes : {Sizes{0, 10, 64}, Sizes{10, 0, 64}, Sizes{100, 3, 0}}) {
    for (DimSet reduced = 0; reduced < 8; ++reduced) {
      Problem problem(sizes, reduced, Type::kF32);
      std::ranges::fill(problem.results, 1);
      EXPECT_EQ(problem.run(reduce::sum, 1), std::vector<double>(problem.results.size()));
    }
  }
}

// Threads share out rows, columns and leaves, of passes and of maps. ThreadSanitizer looks on.
TEST_P(Reduce, ThreadsChangeNoBitOfAResultOrAGradient) {
  const auto on_threads = [](int threads, const Sizes& sizes, DimSet reduced, Type type) {
    host_threads = threads;
    Problem problem(sizes, reduced, type, 7);
    std::vector<double> all = problem.run(with(reduce::deviation, 0), 1);
    std::vector<double> gradient(problem.values.size());
    problem.call.per_element[0] = {reinterpret_cast<char*>(gradient.data()), Type::kF64,
                                   problem.sizes, problem.strides};
    problem.run(with(reduce::cosine_gradient, 0), 2);
    all.insert(all.end(), gradient.begin(), gradient.end());
    return all;
  };
  for (const Type type : {Type::kF64, Type::kBF16}) {
    for (const Sizes& sizes : {Sizes{3, 70001}, Sizes{2001, 67}, Sizes{40001, 5}}) {
      for (const DimSet reduced : {1, 2, 3})
        ASSERT_EQ(on_threads(4, sizes, reduced, type), on_threads(1, sizes, reduced, type));
    }
  }
}

// Values that are scaled, and orders that need a power, go through passes of their own.
TEST_P(Reduce, Float64NearTheEndsOfItsRange) {
  for (const DimSet reduced : {1, 2}) {
    for (const Reduction& reduction :
         {with(reduce::deviation, 0), with(reduce::vector_norm, 0.99)}) {
      for (const double scale : {0x1p1000, 0x1p-1000}) {
        Problem problem({70, 67}, reduced, Type::kF64);
        const std::vector<double> plain = problem.run(reduction, 1);
        for (double& x : std::span(reinterpret_cast<double*>(problem.a.data()), 70 * 67))
          x *= scale;
        problem.run(reduction, 1);
        for (size_t i = 0; i < plain.size(); ++i)
          ASSERT_NEAR(problem.results[i] / scale, plain[i], plain[i] * 0x1p-45);
      }
    }
  }
}

// Its float32 lanes run only for a float32 result.
TEST_P(Reduce, LogSumExpInFloat32HasTheSameBitsOnEveryMachine) {
  uint64_t checksum = 0;
  for (const Sizes& sizes : {Sizes{3, 9001}, Sizes{701, 67}, Sizes{3001, 3}, Sizes{70, 1100}}) {
    for (const DimSet reduced : {1, 2, 3}) {
      Problem problem(sizes, reduced, Type::kF32, 7);
      const std::vector<double> wide = problem.run(reduce::logsumexp, 1);
      const std::vector<float> narrow = problem.run_as<float>(reduce::logsumexp);
      for (size_t i = 0; i < wide.size(); ++i) {
        ASSERT_NEAR(narrow[i], wide[i], 0x1p-21 + (wide[i] * 0x1p-24));
        checksum =
            (checksum ^ std::bit_cast<uint32_t>(narrow[i]) ^ std::bit_cast<uint64_t>(wide[i])) *
            0x100000001b3;
      }
    }
  }
  EXPECT_EQ(checksum, 9989689964648561737U);
}

TEST_P(Reduce, ThreadsThatEndEarlyAgreeWithTheCounts) {
  for (const Type type : {Type::kU8, Type::kF16, Type::kF32, Type::kI64}) {
    for (const Sizes& sizes : {Sizes{3, 70001}, Sizes{2001, 67}, Sizes{40001, 5}}) {
      for (const DimSet reduced : {1, 2, 3}) {
        Problem problem(sizes, reduced, type);
        const std::vector<double> counts =
            problem.by_plain_loop([](double count, double a, double) { return count + (a != 0); });
        const std::vector<int64_t> ours = problem.run_as<int64_t>(reduce::count_nonzero);
        const std::vector<uint8_t> any = problem.run_as<uint8_t>(reduce::any);
        const std::vector<uint8_t> all = problem.run_as<uint8_t>(reduce::all);
        for (size_t i = 0; i < counts.size(); ++i) {
          ASSERT_EQ(ours[i], counts[i]);
          ASSERT_EQ(any[i], ours[i] > 0);
          ASSERT_EQ(all[i], ours[i] * counts.size() == problem.values.size());
        }
      }
    }
  }
}

TEST_P(Reduce, AnExtremeComesWithItsPlace) {
  for (int64_t n = 1; n < 300; n += 7) {
    for (const DimSet reduced : {1, 2}) {
      Problem problem({n, 37}, reduced, Type::kF32);
      std::vector<float> values(problem.results.size());
      problem.call.per_result[1] = problem.results_in(values);
      const std::vector<int64_t> places = problem.run_as<int64_t>(reduce::argmax);
      const std::vector<double> greatest =
          problem.by_plain_loop([](double most, double a, double) { return std::max(most, a); });
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        ASSERT_EQ(values[i], greatest[i]);
        ASSERT_EQ(values[i],
                  problem.values[reduced == 1 ? (places[i] * 37) + i : (i * 37) + places[i]]);
      }
    }
  }
}

TEST_P(Reduce, AMissingKernelIsAnErrorAndWritesNothing) {
  const reduce::Table empty{};
  const kernels::DefinedReduction defined{reduce::kBoundaryVersion, 1, &empty,
                                          [](double*, int64_t, int64_t) {}};
  for (const Type type : kSomeTypes) {
    Problem problem({300, 400}, 2, type);
    EXPECT_THROW(reduce::run_defined(problem.call, defined, 0), std::runtime_error);
    EXPECT_EQ(problem.results, std::vector<double>(300));
  }
  // It has kernels for float32, which must not be given float64.
  EXPECT_THROW(Problem({40}, 1, Type::kF64).run(with(reduce::offset_distance, 1), 2),
               std::runtime_error);
}

TEST_P(Reduce, AShortCallKeepsToAvx2WhileItLasts) {
  constexpr int kAvx2 = 1;  // Its place in MYLIB_EACH_ISA.
  const int chosen = detail::isa_index();
  {
    const detail::ShortCall outer;
    {
      const detail::ShortCall inner;
    }
    EXPECT_EQ(detail::isa_index(), std::min(chosen, kAvx2));
  }
  EXPECT_EQ(detail::isa_index(), chosen);
}

TEST(ReducePlan, VectorsFollowTheDenseDimension) {
  const auto plan = [](Sizes sizes, DimSet reduced) {
    return reduce::ReducePlan(Problem(std::move(sizes), reduced, Type::kF32).call);
  };
  using enum reduce::Walk;
  EXPECT_EQ(plan({100, 65}, 2).walk, kAlong);
  EXPECT_EQ(plan({100, 64}, 2).walk, kShortRows);
  EXPECT_EQ(plan({100, 100}, 1).walk, kAcross);
  EXPECT_EQ(plan({100, 100}, 1).fold, 1);
  EXPECT_EQ(plan({1000, 3}, 1).fold, 64);
  EXPECT_EQ(plan({500, 14, 14}, 2).group_planes, 73);
}

TEST(ReducePlan, ALongDimensionOutsideSmallPlanesIsNotCutIntoSingleSteps) {
  for (const auto& [sizes, reduced] : {std::pair{Sizes{8, 1000, 5, 4}, 0b1010},
                                       {{1000, 37, 2}, 0b101},
                                       {{1000, 7, 3, 2}, 0b0101}}) {
    EXPECT_LT(reduce::ReducePlan(Problem(sizes, reduced, Type::kF32).call).leaves, 10)
        << ::testing::PrintToString(sizes);
  }
}

TEST(ReducePlan, NoticesGapsInAnyInput) {
  const auto has_gaps = [](size_t input, const Sizes& strides) {
    Problem problem({4, 6}, 2, Type::kF32);
    problem.call.inputs[input] = {problem.b.data(), Type::kF32, problem.sizes, strides};
    return reduce::ReducePlan(problem.call).has_gaps;
  };
  for (const size_t input : {0, 1}) {
    for (const Sizes& strides : {Sizes{6, 1}, {1, 4}, {0, 1}, {0, 0}, {1, 1}})
      EXPECT_FALSE(has_gaps(input, strides)) << ::testing::PrintToString(strides);
    for (const Sizes& strides : {Sizes{7, 1}, {1, 5}, {12, 2}, {2, 0}})
      EXPECT_TRUE(has_gaps(input, strides)) << ::testing::PrintToString(strides);
  }
}

TEST(ReducePlan, TheLastLeafAbsorbsATailTooShortForAVector) {
  const reduce::ReducePlan plan(Problem({(2 * 8192) + 15}, 1, Type::kF32).call);
  ASSERT_EQ(plan.leaves, 2);
  EXPECT_EQ(plan.leaf(1).size0, 8192 + 15);
}

// Pins the order of operations, so that every CPU and compiler must give the same bits. A
// deliberate change of order changes this number.
TEST_P(Reduce, BitsAreTheSameOnEveryMachine) {
  uint64_t checksum = 0;
  for (const Type type : kSomeTypes) {
    for (const Sizes& sizes : {Sizes{3, 9001}, Sizes{701, 67}, Sizes{3001, 3}, Sizes{99, 40}}) {
      for (const DimSet reduced : {1, 2, 3}) {
        Problem problem(sizes, reduced, type, 7);
        for (const auto& [reduction, inputs] : {std::pair{with(reduce::sum), 1},
                                                {with(reduce::vector_norm, 2), 1},
                                                {with(reduce::vector_norm, 1.7), 1},
                                                {with(reduce::variance, 0), 1},
                                                {with(reduce::mse), 2},
                                                {with(reduce::cosine, 0), 2}}) {
          for (const double x : problem.run(reduction, inputs)) {
            checksum = (std::rotl(checksum, 7) ^ (x == x ? std::bit_cast<uint64_t>(x) : 0)) *
                       0x100000001b3;
          }
        }
      }
    }
  }
  EXPECT_EQ(checksum, 9803228085556216978U);
}

}  // namespace
}  // namespace mylib::testing
