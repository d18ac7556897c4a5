// The copy family: everything that moves elements, and converts them on the way.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mylib/base/dim_set.h"
#include "mylib/loop/array.h"

namespace mylib::copy {

// The source broadcasts to the destination, which has no size of 0. That may overlap neither itself
// nor, unless it is the same array, the source.
struct Problem {
  Array to;
  Array from;
};

// Whole arrays, in parallel. A mask or lengths are a vector with an entry for each sample.

// From any layout to any other, reversing the dimensions in `flipped`.
void flip(const Problem& problem, DimSet flipped);

// From any layout to any other, and from any type to any other. A true bool counts as 1, whatever
// its byte.
void copy_as(const Problem& problem);

// The same, but with no conversion where none is needed, and so for elements of any width.
void copy_values(Problem problem);

// All the elements, with the last dimension innermost. An array that is absent or empty has none.
std::vector<double> as_doubles(const Array& array);

// Between (..., C * factor^2, H, W) and (..., C, H * factor, W * factor), in either direction. In
// the second, the channels of the first have become squares of pixels.
void shuffle_pixels(const Problem& problem, int64_t factor);

// Moves element i of dimension d to i + shifts[d], and those that pass its end to its start. Needs
// each shift to be from 0 to below its size.
void roll(const Problem& problem, std::span<const int64_t> shifts);

// Fills `to` with arrays of its type, one after the other along `dim`. None is empty.
void join(const Array& to, std::span<const Array> pieces, size_t dim);

// Needs `to` and `from` to be the same array.
void flip_in_place(const Problem& problem, DimSet flipped);

// Flips the samples along dimension 0 whose entry in `mask` is not 0, and copies the others.
void masked_flip(const Problem& problem, DimSet flipped, const Array& mask);

// Reverses the first lengths[i] steps of sequence i. Needs find_bad_length to find nothing.
void reverse_sequence(const Problem& problem, size_t seq_dim, size_t batch_dim,
                      const Array& lengths);

struct BadLength {
  int64_t sample;
  int64_t length;
};

// The first length that is below 0 or above `steps`.
std::optional<BadLength> find_bad_length(const Array& lengths, int64_t steps);

// Writes (x - mean[c]) / std[c] for an N x C x H x W batch, mirroring the samples whose entry in
// `mask` is not 0. The result must be contiguous or channels-last. `mean` and `std` have C entries
// or one.
void mirror_normalize(const Problem& problem, std::span<const double> mean,
                      std::span<const double> std, const Array& mask);

// Staging: a piece of an array goes to or from a buffer in cache, on the calling thread.

// The most elements that a buffer should take at a time. Several such fit the scratch memory.
inline constexpr int64_t kMostStaged = 8192;

// Any layout to any other, with no conversion.
void rearrange(const Problem& problem);

// Elements in a row, rows in a plane, and planes. None is 0.
using Extent = std::array<int64_t, 3>;

// A box that a loop has cut out of an array.
struct View {
  char* data;
  Type type;
  std::array<int64_t, 3> strides;  // In bytes, in the order of Extent.
};

// Its rows are dense and `pitch` elements apart, from plane to plane too. What lies between two
// rows may be read and overwritten.
struct Buffer {
  char* data;
  Type type;
  int64_t pitch;
};

void to_buffer(const Buffer& to, const View& from, const Extent& extent);
void from_buffer(const View& to, const Buffer& from, const Extent& extent);

}  // namespace mylib::copy
