#include "mylib/memory/process.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <array>
#include <ctime>
#include <fstream>
#include <string>

#include "mylib/memory/pages.h"

namespace mylib::memory {
namespace {

// Zeros where there are none.
template <int kCount>
std::array<int64_t, kCount> numbers_in(const char* path) {
  // With a buffer of ours the stream does not allocate one, which could throw.
  char buffer[128];
  std::ifstream file;
  file.rdbuf()->pubsetbuf(buffer, sizeof(buffer));
  file.open(path);
  std::array<int64_t, kCount> numbers{};
  for (int64_t& number : numbers) file >> number;
  return numbers;
}

struct Footprint {
  int64_t mapped;
  int64_t private_resident;
  int64_t data;
};

Footprint footprint() {
  const auto [mapped, resident, shared, text, unused, data] = numbers_in<6>("/proc/self/statm");
  return {mapped * page_size(), (resident - shared) * page_size(), data * page_size()};
}

bool leaves_less_than_the_machine_has(int resource, int64_t Footprint::* used) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return false;
  struct sysinfo machine{};
  sysinfo(&machine);
  const uint64_t memory = (machine.totalram + machine.totalswap) * machine.mem_unit;
  return limit.rlim_cur < footprint().*used + memory;
}

std::chrono::nanoseconds time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

int64_t private_resident_bytes() { return footprint().private_resident; }

std::chrono::nanoseconds cpu_time_of_other_threads() {
  const std::chrono::nanoseconds own = time_on(CLOCK_THREAD_CPUTIME_ID);
  return time_on(CLOCK_PROCESS_CPUTIME_ID) - own;
}

bool is_address_space_rationed() {
  static const bool never_overcommits = numbers_in<1>("/proc/sys/vm/overcommit_memory")[0] == 2;
  return never_overcommits || leaves_less_than_the_machine_has(RLIMIT_AS, &Footprint::mapped) ||
         leaves_less_than_the_machine_has(RLIMIT_DATA, &Footprint::data);
}

bool has_pinned_pages() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmPin:")) return !line.ends_with(" 0 kB");
  }
  return false;
}

}  // namespace mylib::memory
