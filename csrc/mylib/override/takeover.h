// The registry: what the override can take over, and what has become of the calls.
#pragma once

#include <torch/library.h>

namespace mylib::override {

// What became of a call: it is taken, or handed on to the kernel that was there for a reason.
struct Outcome {
  size_t index;  // In a takeover's tally.
  const char* text;
  bool operator==(const Outcome& other) const { return index == other.index; }
};
inline constexpr Outcome kTaken{0, "taken"};
inline constexpr Outcome kNotPlain{1, "not a plain CPU tensor"};
inline constexpr Outcome kTraced{2, "under a dispatch mode"};
inline constexpr Outcome kDtype{3, "unsupported dtype"};
inline constexpr Outcome kMixedDtypes{4, "mixed dtypes"};
inline constexpr Outcome kConversion{5, "dtype= converts the input"};
inline constexpr Outcome kEmpty{6, "empty input"};
inline constexpr Outcome kNoReduction{7, "reduction='none'"};
inline constexpr Outcome kBroadcast{8, "shapes differ"};
inline constexpr Outcome kNoFreedom{9, "no degrees of freedom"};
inline constexpr Outcome kBadArgument{10, "bad argument"};
inline constexpr Outcome kLayout{11, "unsupported dim or strides"};
inline constexpr Outcome kOverlap{12, "memory overlaps"};
inline constexpr Outcome kTooLarge{13, "too many bins or sums"};
inline constexpr Outcome kLeftToDot{14, "passed on to dot"};
inline constexpr Outcome kStockIsAsFast{15, "stock is as fast"};
inline constexpr Outcome kDifferentiated{16, "gradient is recorded"};
inline constexpr Outcome kOutOfRange{17, "stock's gradient would leave the range"};
inline constexpr Outcome kCancellation{18, "stock's gradient would cancel"};
inline constexpr Outcome kNotFinite{19, "NaN or infinity"};
inline constexpr Outcome kFlushing{20, "denormals are flushed"};
inline constexpr Outcome kOtherNumbers{21, "stock draws other numbers"};
inline constexpr Outcome kWideWindow{22, "window too large"};
inline constexpr Outcome kInDoubt{23, "stock's rounding is in doubt"};
inline constexpr Outcome kBicubic{24, "mode='bicubic'"};
inline constexpr Outcome kLongSide{25, "a few long rows"};
inline constexpr Outcome kLowPrecision{26, "a lower precision is allowed"};
// The last is not counted: it is for common calls that are plainly stock's.
inline constexpr Outcome kNoConcern{27, ""};

// The default set leaves to stock the calls that it runs as fast, and its autograd graph. Asking by
// name or for "all" does not.
enum class Level : uint8_t { kOff, kWhereFaster, kAlways };

// The dtypes for which stock works, and gives what we give. Each set has those before it.
enum class Dtypes : uint8_t { kFloating, kNumbers, kNumbersAndBool, kAndComplex, kAny };

// How the results compare with stock's. The second leaves open which of equal elements is chosen.
enum class Promise : uint8_t { kSame, kSameButForTies, kNoLessAccurate };

// The keys of ATen's kernels. The last two are for compositions of other operators. One above
// autograd has no derivative of its own, so to replace it is to replace its part of the graph.
inline constexpr auto kCpu = c10::DispatchKey::CPU;
inline constexpr auto kBelowAutograd = c10::DispatchKey::CompositeExplicitAutograd;
inline constexpr auto kAboveAutograd = c10::DispatchKey::CompositeImplicitAutograd;

// What is true of all calls of an operator.
struct Traits {
  Promise promise = Promise::kSame;
  Dtypes dtypes = Dtypes::kFloating;
  c10::DispatchKey key = kCpu;  // Of ATen's own kernel.
  bool differentiates = false;  // Above autograd: whether `run` can, if its name asks for that.
  bool elementwise = false;     // A result may be one of the inputs.
  bool reads_bits = false;      // It tells a denormal from 0 even where the CPU is set not to.
  bool is_common = false;       // So much that calls below all its floors are not even counted.
  const char* name = nullptr;   // For users, if it is not ATen's.
};

// One name that users can give, which stands for one or more of ATen's overloads.
struct Takeover {
  size_t index = 0;  // In the order of declaration.
  Traits traits;
  std::map<std::string, std::function<void(torch::Library&)>> installers;  // By overload.
  std::array<std::atomic<int64_t>, kNoConcern.index> counts{};
  std::array<std::atomic<const char*>, kNoConcern.index> texts{};  // Of those that have occurred.
};

// By name. It is complete once the library is loaded.
using Takeovers = std::map<std::string, Takeover>;
Takeovers& takeovers();

// Registers the kernels, which stay for good and hand every call on while they are off.
void install_kernels();

// By a takeover's index, or null if all are off. What it points to never changes or goes.
inline std::atomic<const Level*> levels_in_force = nullptr;

}  // namespace mylib::override
