// The window family: each result comes from a few neighbouring elements of the input.
//
// No array is empty. No bit of a result depends on the threads or the instruction set.
#pragma once

#include "mylib/loop/array.h"
#include "mylib/window/taps.h"

namespace mylib::window {

// Pooling and resizing: a pass along each of the last dimensions, of which there are up to five.
struct Separable {
  Rule rule;
  Array to;  // Of the input's type. A maximum may be of any that fits float64.
  Array from;
  std::vector<Taps> taps;  // Outermost first.
  Array indices;  // Of maxima, within the dimensions that have taps. Those hold fewer than 2^31.
  double divisor = 1;  // Of sums.
};

// Returns false, having written nothing, if one window is too large for a thread's scratch memory.
bool run(const Separable& problem);

// A convolution in which each channel of the result reads one channel of the input. The arrays
// have a batch, channels and up to three more dimensions, and one floating type.
struct Filter {
  Array input;
  Array weights;
  Array bias;  // It may be absent.
  Array output;
  std::vector<Slide> slides;  // Outermost first. The last has a stride of 1 or 2.
};

// Both return false like `run`. The second takes the output for a gradient, and writes the input's.
bool filter(const Filter& problem);
bool filter_back_to_input(const Filter& problem);
// The same for the weights and the bias, either of which may be absent.
void filter_back_to_parameters(const Filter& problem, const Array& weights, const Array& bias);

// As in torch's grid_sample. All have one floating type.
struct Sampling {
  Warp warp;
  Array input;
  Array grid;
  Array output;
};

// Whether the kernels can address this input.
bool can_sample(const Array& input);

// Both return false, with their results half written, where the Samplers do. The results must be
// dense.
bool sample(const Sampling& problem);
// It takes the output for a gradient, and writes that of the grid, and of the input if present.
bool sample_back(const Sampling& problem, const Array& input, const Array& grid);

}  // namespace mylib::window
