// Puts the pool of large buffers behind torch's CPU allocator.
#pragma once

#include <cstdint>

namespace mylib::override {

enum class PoolUse : uint8_t {
  kOff,
  // Off, but it keeps a few idle pages for a few seconds: a block around the body of a loop ends
  // and begins all the time.
  kPaused,
  kOn
};

// The first kOn installs our allocator, unless the host has set one. It then stays for good, since
// buffers outlive the switch.
void use_pool(PoolUse use);
bool is_pool_on();

}  // namespace mylib::override
