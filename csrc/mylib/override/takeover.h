#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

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
  kLeftToDot,
  kStockIsAsFast,
  kDifferentiated,
  kUnderflow
};

inline constexpr auto kOutcomeNames = std::to_array<std::string_view>(
    {"taken", "not a plain CPU tensor", "under a dispatch mode", "unsupported dtype",
     "mixed dtypes", "dtype= converts the input", "empty input", "reduction='none'",
     "shapes differ", "no degrees of freedom", "bad argument", "passed on to dot",
     "stock is as fast", "gradient is recorded", "stock's gradient would underflow"});

// Whether the override may still take the operators that the declined one is composed of.
inline bool leaves_parts_open(Outcome outcome) {
  return outcome == Outcome::kLeftToDot || outcome == Outcome::kDifferentiated;
}

// The default set leaves to stock the calls that it runs as fast, and its autograd graph. Asking by
// name or for "all" does not.
enum class Level : uint8_t { kOff, kWhereFaster, kAlways };

// One name that the override can take over. Each static instance adds itself to all().
struct Takeover {
  enum Default : bool { kOnRequest = false, kByDefault = true };

  std::string_view name;
  Default by_default;
  std::atomic<Level> level = Level::kOff;
  std::array<std::atomic<int64_t>, kOutcomeNames.size()> counts{};

  explicit Takeover(std::string_view known_as, Default when = kByDefault)
      : name(known_as), by_default(when) {
    all().push_back(this);
  }

  static std::vector<Takeover*>& all() {
    static auto& takeovers = *new std::vector<Takeover*>;
    return takeovers;
  }
};

// Registers the kernels, which stay for good and hand every call on while they are off.
void install_kernels();

}  // namespace mylib::override
