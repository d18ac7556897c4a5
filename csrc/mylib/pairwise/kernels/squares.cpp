// The sum of the squares of each row, with the same bits whether it is dense or lies in a panel.
// Column d goes to chain d % 8. A leaf's chains are added up as a tree, and the leaves in order.
#include "mylib/pairwise/kernels/tile.h"

namespace mylib::pairwise {
namespace {

using V = Vec<double>;
constexpr int kVector = kLanesOf<V>;
constexpr int64_t kLeafColumns = kChains * kTermsInLeaf;

// `leaf(first, end)` gives the chains.
MYLIB_INLINE auto add_up(int64_t width, auto leaf) {
  std::remove_cvref_t<decltype(leaf(0, 0)[0])> total{};
  for (int64_t first = 0; first < width; first += kLeafColumns) {
    total += sum_of_chains(leaf(first, std::min(first + kLeafColumns, width)));
  }
  return total;
}

}  // namespace

inline namespace MYLIB_ISA {

void square_rows(const double* rows, int64_t count, int64_t width, double* squares) {
  constexpr int kVectors = kChains / kVector;
  for (int64_t row = 0; row < count; ++row, rows += width) {
    squares[row] = add_up(width, [&](int64_t at, int64_t end) MYLIB_LAMBDA {
      std::array<V, kVectors> chains{};
      const auto add = [&](auto inside) MYLIB_LAMBDA {
        unroll<kVectors>([&](int v) MYLIB_LAMBDA {
          const V x = inside(lanes_at(rows + at, v), v);
          chains[v] = add_exact_product(chains[v], x, x);
        });
      };
      for (; at + kChains <= end; at += kChains) add([](V x, int /*v*/) MYLIB_LAMBDA { return x; });
      if (at < end) {
        add([&](V x, int v)
                MYLIB_LAMBDA { return iota<Vec<int64_t>>() + (v * kVector) < end - at ? x : V{}; });
      }
      return as<std::array<double, kChains>>(chains);
    });
  }
}

void square_lanes(const double* panels, int64_t count, int64_t width, double* squares) {
  constexpr int64_t kLanes = kPanelLanes<double>;
  for (int64_t lane = 0; lane < count; lane += kLanes, panels += kLanes * width) {
    for (int v = 0; v < kPanelVectors; ++v) {
      store(squares + lane + (v * kVector),
            add_up(width, [&](int64_t at, int64_t end) MYLIB_LAMBDA {
              std::array<V, kChains> chains{};
              for (; at < end; at += kChains) {
                unroll<kChains>([&](int c) MYLIB_LAMBDA {
                  const V x = at + c < end ? lanes_at(panels + ((at + c) * kLanes), v) : V{};
                  chains[c] = add_exact_product(chains[c], x, x);
                });
              }
              return chains;
            }));
    }
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib::pairwise
