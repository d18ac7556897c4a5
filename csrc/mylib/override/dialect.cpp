#include "mylib/override/dialect.h"

#include <ATen/CPUFunctions.h>
#include <ATen/CPUGeneratorImpl.h>

#include "mylib/ops/stock.h"
#include "mylib/ops/tensors.h"
#include "mylib/parallel/runtime.h"

namespace mylib::override {
namespace {

// Dialects are numbered from 1, by what they lack.
constexpr int kUnknownDialect = 0;
constexpr int kNoDialect = 9;

std::optional<Dialect> numbered(int number) {
  const auto has = [&](int bit) { return ((number - 1) & bit) == 0; };
  return number == kNoDialect ? std::nullopt : std::optional(Dialect{has(1), has(2), has(4)});
}

bool have_same_bytes(const at::Tensor& a, const at::Tensor& b) {
  return a.nbytes() == b.nbytes() &&
         std::memcmp(a.const_data_ptr(), b.const_data_ptr(), a.nbytes()) == 0;
}

}  // namespace

// On its way to float16, a number may be rounded to float32 first. That changes 1 in 2^14.
Trial::Trial(at::ScalarType of, std::optional<Dialect> ours)
    : dtype(of),
      length(of == at::kHalf ? 65'537 : 2'049),
      generator(at::detail::createCPUGenerator()),
      ours_(ours) {}

at::Tensor& Trial::blank(at::IntArrayRef sizes, at::ScalarType of, at::IntArrayRef strides) {
  at::Tensor& result = results_.emplace_back(ops::new_result(sizes, strides, of));
  std::memset(result.mutable_data_ptr(), 0, result.nbytes());
  return result;
}

at::Tensor Trial::ramp(int64_t count) const {
  at::Tensor steps = ops::new_result(count, {}, dtype);
  return at::cpu::linspace_out(steps, 0, 1, count);
}

bool Trial::agrees_with(const Trial& other) const {
  return std::ranges::equal(results_, other.results_, have_same_bytes) &&
         have_same_bytes(generator.get_state(), other.generator.get_state());
}

std::optional<Dialect> Dialects::of(at::ScalarType dtype) {
  std::atomic<int>& found = found_[static_cast<size_t>(dtype)];
  if (found == kUnknownDialect) detail::run_alone([&] { found = find(dtype); });
  return numbered(found);
}

int Dialects::find(at::ScalarType dtype) {
  at::ScalarType wide = c10::toRealValueType(dtype);
  if (c10::isFloatingType(wide)) wide = c10::promoteTypes(wide, computed_in_);
  if (wide != dtype && !of(wide)) return kNoDialect;
  const int first = wide == dtype ? 1 : found_[static_cast<size_t>(wide)].load();
  const int last = wide == dtype ? kNoDialect - 1 : first;
  const ops::StockScope stock_throughout;
  Trial stock(dtype, std::nullopt);
  try {
    run_(stock);
  } catch (const c10::Error&) {
    return kNoDialect;  // It refuses this dtype, and will tell the user so.
  }
  for (int number = first; number <= last; ++number) {
    Trial ours(dtype, numbered(number));
    run_(ours);
    if (ours.agrees_with(stock)) return number;
  }
  return kNoDialect;
}

}  // namespace mylib::override
