#pragma once

#include <algorithm>
#include <cstddef>

namespace mylib {

// A text as a template's argument.
template <size_t N>
struct Name {
  char text[N]{};
  constexpr Name(const char (&name)[N]) { std::copy_n(name, N, text); }
  template <size_t M>
  constexpr Name<N + M - 1> operator+(const char (&more)[M]) const {
    char both[N + M - 1];
    std::copy_n(more, M, std::copy_n(text, N - 1, both));
    return both;
  }
};

}  // namespace mylib
