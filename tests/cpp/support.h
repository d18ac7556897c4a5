#pragma once

#include <gtest/gtest.h>

#include <string>

#include "mylib/parallel/backend.h"
#include "mylib/simd/isa.h"

namespace mylib::testing {

// Stands in for torch: a thread count and a nesting flag, both belonging to the calling thread.
inline thread_local int host_threads = 4;
inline thread_local bool host_is_parallel = false;

class HostedTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    host_threads = 4;
    host_is_parallel = false;
    detail::set_host({[] { return host_threads; }, [] { return host_is_parallel; }});
    detail::assume_cores(64);  // So that small inputs are shared out on any machine.
    set_backend(available_backends().front());
    set_isa(available_isas().front());
  }
};

class OnEachBackend : public HostedTest {
 protected:
  void SetUp() override {
    HostedTest::SetUp();
    set_backend(GetParam());
  }
};

class OnEachIsa : public HostedTest {
 protected:
  void SetUp() override {
    HostedTest::SetUp();
    set_isa(GetParam());
  }
};

inline std::string parameter_name(const ::testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace mylib::testing
