// Stock gives some functions, and most products, to MKL. That runs its best code on Intel's CPUs,
// and generic code on others, which takes several times as long. So each has floors of its own.
#pragma once

#include "mylib/override/work.h"

// MKL's own test for an Intel CPU. Null in a torch without MKL.
extern "C" __attribute__((weak, visibility("default"))) int mkl_serv_intel_cpu_true();

namespace mylib::override {

inline const bool kMklIsGeneric =
    mkl_serv_intel_cpu_true != nullptr && mkl_serv_intel_cpu_true() == 0;

template <Name kName>
const Floors& by_mkl() {
  return kMklIsGeneric ? floors<kName + ", generic MKL"> : floors<kName>;
}

}  // namespace mylib::override
