// Runs a saved TorchScript model that uses mylib's operators, forward and backward, with no Python.
// Linking libmylib is what registers the operators; dlopen would do too.
#include <ATen/ops/arange.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

#include "mylib/override/override.h"
#include "mylib/parallel/runtime.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_model MODEL.pt\n";
    return 2;
  }
  try {
    // Both are optional. The override speeds up the model's own calls to torch.flip and the like.
    mylib::set_backend("tbb");
    const mylib::OverrideGuard guard;
    torch::jit::Module model = torch::jit::load(argv[1]);
    const at::Tensor input = at::arange(12, at::kFloat).view({3, 4}).requires_grad_();
    const at::Tensor output = model.forward({input}).toTensor().sum();
    output.backward();
    std::cout << "output " << output.item<double>() << "\ngradient "
              << input.grad().sum().item<double>() << "\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
