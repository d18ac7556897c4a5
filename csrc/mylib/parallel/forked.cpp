// A forked child inherits its parent's thread pools without their threads, and would wait for them.
// This finds the cases where it has inherited none.
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <optional>
#include <span>
#include <sstream>
#include <thread>

#include "mylib/parallel/backend.h"

#ifdef MYLIB_HAS_OPENMP
#include <omp.h>

// From the ELF ABI: the calling thread's copy of what lies at an offset in a module's storage.
extern "C" void* __tls_get_addr(size_t* module_and_offset);  // NOLINT(bugprone-reserved-identifier)
#endif

namespace mylib::detail {
namespace {

#ifdef MYLIB_HAS_OPENMP

// libgomp has a pool for each thread that starts a region, and no function that tells whether a
// thread has one. So we read its thread-local storage. We assume nothing about the layout: a new
// thread shows which words a first region sets. If none, every pool counts as inherited.
class OpenMpPools {
 public:
  OpenMpPools() { dl_iterate_phdr(find_runtime, this); }

  // Call as soon after a fork as can be. A pool that starts before then counts as inherited.
  void note_fork() {
    inherited().reset();
    if (is_first_thread()) at_fork_ = words();
  }

  bool is_inherited() const {
    std::optional<bool>& answer = inherited();
    // Looking starts a thread, which QEMU 7 cannot do in the child of a process that had several.
    if (!answer) {
      answer = is_first_thread() && (has_run_on_openmp || !at_fork_ || shows_a_pool(*at_fork_));
    }
    return *answer;
  }

 private:
  using Words = std::array<uintptr_t, 64>;

  // In a child, that is the thread which forked.
  static bool is_first_thread() { return gettid() == getpid(); }

  static std::optional<bool>& inherited() {
    thread_local std::optional<bool> answer;
    return answer;
  }

  static int find_runtime(dl_phdr_info* module, size_t /*size*/, void* self) {
    if (std::strstr(module->dlpi_name, "/libgomp") == nullptr) return 0;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_TLS || segment.p_memsz > sizeof(Words)) continue;
      static_cast<OpenMpPools*>(self)->module_ = module->dlpi_tls_modid;
      static_cast<OpenMpPools*>(self)->bytes_ = segment.p_memsz;
    }
    return 1;
  }

  Words words() const {
    Words copy{};
    std::array<size_t, 2> start{module_, 0};
    if (bytes_ > 0) std::memcpy(copy.data(), __tls_get_addr(start.data()), bytes_);
    return copy;
  }

  bool shows_a_pool(const Words& seen) const {
    Words before;
    Words after;
    std::thread([&] {
      // These set words too, but start no pool.
      omp_set_num_threads(2);
      omp_get_place_num();
      before = words();
      run_on_openmp(2, 2, [](int64_t /*task*/, int /*worker*/) {});
      after = words();
    }).join();
    bool has_signs = false;
    for (size_t i = 0; i < seen.size(); ++i) {
      if (before[i] != 0 || after[i] == 0) continue;
      if (seen[i] != 0) return true;
      has_signs = true;
    }
    return !has_signs;
  }

  size_t module_ = 0;
  size_t bytes_ = 0;
  std::optional<Words> at_fork_;
};

OpenMpPools openmp_pools;

#endif

// Linux flags a process that was forked and has not called exec. That reveals a fork from before
// this library was loaded.
bool loaded_after_fork() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  constexpr int kFieldsBeforeFlags = 6;  // After the name; see proc(5).
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> line;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

bool forked = false;

void note_fork() {
  forked = true;
#ifdef MYLIB_HAS_OPENMP
  openmp_pools.note_fork();
#endif
}

[[maybe_unused]] const int fork_handler = [] {
  if (loaded_after_fork()) note_fork();
  return pthread_atfork(nullptr, nullptr, note_fork);
}();

}  // namespace

bool may_have_lost_threads([[maybe_unused]] Backend backend) {
#ifdef MYLIB_HAS_OPENMP
  if (forked && backend == run_on_openmp) return openmp_pools.is_inherited();
#endif
  return forked;
}

}  // namespace mylib::detail
