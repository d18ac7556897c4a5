// What this process uses, and may use.
#pragma once

#include <chrono>
#include <cstdint>

namespace mylib::memory {

// In RAM, without files and shared memory. 0 if Linux does not tell.
int64_t private_resident_bytes();

// So far, of all but the calling one.
std::chrono::nanoseconds cpu_time_of_other_threads();

// Whether a mapping that nobody uses could make an allocation fail that the machine has room for:
// under `ulimit -v` or `ulimit -d`, or where the kernel never overcommits.
bool is_address_space_rationed();

// For a device to use, as RDMA's are.
bool has_pinned_pages();

}  // namespace mylib::memory
