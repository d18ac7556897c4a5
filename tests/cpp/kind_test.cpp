#include "mylib/loop/kind.h"

#include <gtest/gtest.h>

#include <vector>

namespace mylib::loop {
namespace {

using List = std::vector<int64_t>;
using enum Kind;

struct View {
  List sizes;
  List strides;
  Type type = Type::kF32;
};

Kind kind_of(Kind (*classify)(const Layout&), const std::vector<View>& views, DimSet dims = 0) {
  Layout layout{{}, dims};
  for (size_t k = 0; k < views.size(); ++k)
    layout.arrays[k] = {nullptr, views[k].type, views[k].sizes, views[k].strides};
  return classify(layout);
}

View matrix(int64_t rows, int64_t width) { return {{rows, width}, {width, 1}}; }

TEST(Kinds, OfReductions) {
  const auto of = [](const std::vector<View>& views, DimSet dims) {
    return kind_of(kind_of_reduction, views, dims);
  };
  EXPECT_EQ(of({matrix(500, 15)}, only(1)), kShortRows);
  EXPECT_EQ(of({matrix(500, 16)}, only(1)), kMiddlingRows);
  EXPECT_EQ(of({matrix(500, 15)}, ~DimSet{0}), kLongRows);
  EXPECT_EQ(of({matrix(3, 500)}, only(0)), kShortColumns);
  EXPECT_EQ(of({matrix(256, 16)}, only(0)), kLongColumns);
  EXPECT_EQ(of({{{16, 256}, {1, 16}}}, only(1)), kLongColumns);
  EXPECT_EQ(of({matrix(500, 3)}, only(0)), kNarrow);
  EXPECT_EQ(of({{{500, 7, 7}, {49, 7, 1}}}, only(1)), kPieces);
  EXPECT_EQ(of({{{500}, {2}}}, only(0)), kStepped);
  EXPECT_EQ(of({{{16, 500}, {0, 1}}}, only(1)), kExpanded);
  EXPECT_EQ(of({{{3, 500}, {0, 1}}}, only(1)), kLongRows);
  EXPECT_EQ(of({matrix(40, 500), {{500}, {1}}}, only(1)), kBroadcast);
  EXPECT_EQ(of({matrix(40, 500), {{40, 500}, {1, 40}}}, only(1)), kTransposed);
  EXPECT_EQ(of({matrix(500, 1)}, only(1)), kSingle);
}

TEST(Kinds, OfSelections) {
  EXPECT_EQ(kind_of(kind_of_selection, {matrix(500, 20)}, only(1)), kMiddlingRows);
  EXPECT_EQ(kind_of(kind_of_selection, {matrix(500, 20)}, only(0)), kLongColumns);
  EXPECT_EQ(kind_of(kind_of_selection, {{{9, 20}, {0, 1}}}, only(1)), kExpanded);
  EXPECT_EQ(kind_of(kind_of_selection, {{{9, 20}, {0, 1}}}, only(0)), kBroadcast);
}

TEST(Kinds, OfMaps) {
  EXPECT_EQ(kind_of(kind_of_map, {matrix(500, 3), {{}, {}}}), kLongRows);
  EXPECT_EQ(kind_of(kind_of_map, {matrix(500, 3), {{3}, {1}}}), kShortRows);
  EXPECT_EQ(kind_of(kind_of_map, {matrix(500, 40), matrix(500, 1)}), kBroadcast);
  EXPECT_EQ(kind_of(kind_of_map, {matrix(500, 40), {{500, 40}, {1, 500}}}), kLongColumns);
  EXPECT_EQ(kind_of(kind_of_map, {matrix(500, 3), {{500, 3}, {1, 500}}}), kNarrow);
  EXPECT_EQ(kind_of(kind_of_map, {{{500, 40}, {50, 1}, Type::kU8}}), kShortRows);
  EXPECT_EQ(kind_of(kind_of_map, {{{500}, {2}}}), kStepped);
}

TEST(Kinds, OfPairs) {
  EXPECT_EQ(kind_of(kind_of_pairs, {matrix(500, 3), matrix(20, 3)}), kNarrow);
  EXPECT_EQ(kind_of(kind_of_pairs, {matrix(500, 300), matrix(20, 300)}), kLongRows);
  EXPECT_EQ(kind_of(kind_of_pairs, {{{9, 3, 3}, {9, 3, 1}}, matrix(3, 3)}), kPieces);
}

TEST(Kinds, OfIndexing) {
  const View list{{90}, {1}, Type::kI64};
  const View turned{{500, 40}, {1, 500}};
  EXPECT_EQ(kind_of(kind_of_slices, {{{500}, {1}}, list}, only(0)), kSingle);
  EXPECT_EQ(kind_of(kind_of_slices, {matrix(500, 3), list}, only(0)), kShortRows);
  EXPECT_EQ(kind_of(kind_of_slices, {matrix(500, 300), list}, only(0)), kLongRows);
  EXPECT_EQ(kind_of(kind_of_slices, {matrix(500, 300), list}, only(1)), kLongColumns);
  EXPECT_EQ(kind_of(kind_of_slices, {matrix(500, 300), {{9}, {1}}}, only(0)), kExpanded);
  EXPECT_EQ(kind_of(kind_of_slices, {turned, list}, only(1)), kTransposed);
  EXPECT_EQ(kind_of(kind_of_slices, {matrix(500, 40), list, turned}, only(0)), kBroadcast);
  EXPECT_EQ(kind_of(kind_of_elements, {matrix(500, 40), {{90, 40}, {1, 0}}}, only(0)),
            kMiddlingRows);
  EXPECT_EQ(kind_of(kind_of_elements, {matrix(500, 40), matrix(90, 40)}, only(0)), kPieces);
  EXPECT_EQ(kind_of(kind_of_elements, {matrix(500, 3), matrix(90, 3)}, only(0)), kNarrow);
  const View image{{90, 40, 3}, {120, 3, 1}};
  EXPECT_EQ(kind_of(kind_of_elements, {image, image}, only(0)), kPieces);
  EXPECT_EQ(kind_of(kind_of_elements, {image, image, image}, only(0)), kPieces);
  const View without_alpha{{90, 40, 3}, {160, 4, 1}};
  EXPECT_EQ(kind_of(kind_of_elements, {image, image, without_alpha}, only(0)), kStepped);
  const View no_items{{90, 40, 0}, {0, 0, 1}};  // A call that stock will refuse.
  EXPECT_EQ(kind_of(kind_of_elements, {image, image, no_items}, only(0)), kPieces);
}

TEST(Kinds, OfJoins) {
  EXPECT_EQ(kind_of(kind_of_join, {matrix(500, 1)}, only(1)), kSingle);
  EXPECT_EQ(kind_of(kind_of_join, {matrix(500, 3)}, only(1)), kShortRows);
  EXPECT_EQ(kind_of(kind_of_join, {matrix(500, 3)}, only(0)), kPieces);
  EXPECT_EQ(kind_of(kind_of_join, {{{500, 3}, {1, 500}}}, only(1)), kShortColumns);
}

}  // namespace
}  // namespace mylib::loop
