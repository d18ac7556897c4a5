// Puts the pool behind torch's CPU allocator.
#pragma once

#include "mylib/memory/pool.h"

namespace mylib::override {

// The first kOn installs our allocator, unless the host has set one. It then stays for good, since
// buffers outlive the switch.
void use_pool(memory::Pool::Use use);

}  // namespace mylib::override
