#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <string_view>

namespace mylib::override {

// What became of a call. All but the first are reasons to hand it on to the kernel that was there.
enum class Outcome : uint8_t {
  kTaken,
  kNotPlain,
  kTraced,
  kDtype,
  kMixedDtypes,
  kConversion,
  kEmpty,
  kNoReduction,
  kBroadcast,
  kNoFreedom,
  kBadArgument,
  kLayout,
  kOverlap,
  kTooLarge,
  kLeftToDot,
  kStockIsAsFast,
  kDifferentiated,
  kOutOfRange,
  kCancellation,
  kNotFinite,
  kFlushing
};

inline constexpr auto kOutcomeNames =
    std::to_array<std::string_view>({"taken",
                                     "not a plain CPU tensor",
                                     "under a dispatch mode",
                                     "unsupported dtype",
                                     "mixed dtypes",
                                     "dtype= converts the input",
                                     "empty input",
                                     "reduction='none'",
                                     "shapes differ",
                                     "no degrees of freedom",
                                     "bad argument",
                                     "unsupported dim or strides",
                                     "memory overlaps",
                                     "too many bins or sums",
                                     "passed on to dot",
                                     "stock is as fast",
                                     "gradient is recorded",
                                     "stock's gradient would leave the range",
                                     "stock's gradient would cancel",
                                     "NaN or infinity",
                                     "denormals are flushed"});

// The default set leaves to stock the calls that it runs as fast, and its autograd graph. Asking by
// name or for "all" does not.
enum class Level : uint8_t { kOff, kWhereFaster, kAlways };

// One name that the override can take over, which stands for one or more rows of the table.
struct Takeover {
  std::string_view name;
  std::atomic<Level> level = Level::kOff;
  std::array<std::atomic<int64_t>, kOutcomeNames.size()> counts{};
};

// In the order of the table.
std::deque<Takeover>& takeovers();

// Registers the kernels, which stay for good and hand every call on while they are off.
void install_kernels();

}  // namespace mylib::override
