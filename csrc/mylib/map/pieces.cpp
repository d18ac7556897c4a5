// How threads share out the pieces of checks.
#include "mylib/map/pieces.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "mylib/map/boxes.h"
#include "mylib/parallel/parallel.h"

namespace mylib::map {

namespace {

// Whether an array is absent, or is just what a piece of the whole problem would be.
bool is_whole_piece(const Problem& problem, const Array& array, Type type) {
  int64_t dense = 1;
  for (size_t d = array.sizes.size(); d-- > 0; dense *= array.sizes[d]) {
    if (array.sizes[d] > 1 && array.strides[d] != dense) return false;
  }
  return !array.present() || (array.type == type && std::ranges::equal(array.sizes, problem.sizes));
}

}  // namespace

bool any_piece(std::span<const Problem> problems, detail::FunctionRef<Type(Type)> read_as,
               detail::FunctionRef<bool(const Piece&)> body) {
  if (problems.size() == 1) {  // A small dense call is spared the plan.
    const auto& [sizes, in, out] = problems[0];
    const Type type = read_as(in[0].type);
    const auto is_whole = [&](const Array& array, Type as) {
      return is_whole_piece(problems[0], array, as);
    };
    if (is_whole(in[0], type) && is_whole(in[1], type) && is_whole(out, Type::kBool)) {
      const int64_t count = std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
      if (0 < count && count < kGrainSize)
        return body({{in[0].data, in[1].data}, type, out.data, count});
    }
  }
  std::vector<Boxes> arrays;
  arrays.reserve(problems.size());
  int64_t total = 0;
  double cost = 0.5;  // Of an element. A check in place is less work than a sum.
  for (const Problem& problem : problems) {
    const auto& [sizes, in, out] = problem;
    const Type type = read_as(in[0].type);
    const Boxes& boxes = arrays.emplace_back(
        sizes, std::array{Operand{in.data(), type, Role::kRead}, Operand{&in[1], type, Role::kRead},
                          Operand{&out, Type::kBool, Role::kWritten}});
    total += boxes.count * boxes.elements;
    if (boxes.is_staged()) cost = 1;
  }
  std::atomic<bool> done = false;
  // Shares count elements, since boxes differ in size. A box belongs to the share where it starts.
  parallel_for(0, total, detail::Work(total, cost), [&](int64_t first, int64_t last) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Boxes& boxes = arrays[i];
      const Type type = read_as(problems[i].inputs[0].type);
      const auto box_at = [&](int64_t element) {
        return element <= 0 ? 0 : std::min(detail::ceil_div(element, boxes.elements), boxes.count);
      };
      const auto unless_done = [&](Boxes::Starts at, int64_t count) {
        return done || body({{at[0], at[1]}, type, at[2], count});
      };
      if (boxes.visit(box_at(first), box_at(last), unless_done)) {
        done = true;
        return;
      }
      first -= boxes.count * boxes.elements;
      last -= boxes.count * boxes.elements;
    }
  });
  return done;
}

}  // namespace mylib::map
