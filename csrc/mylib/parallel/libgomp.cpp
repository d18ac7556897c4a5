#ifdef MYLIB_HAS_OPENMP
#include "mylib/parallel/libgomp.h"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <span>
#include <thread>

#include "mylib/parallel/backend.h"

// From the ELF ABI: the calling thread's copy of what lies at an offset in a module's storage.
extern "C" void* __tls_get_addr(size_t* module_and_offset);  // NOLINT(bugprone-reserved-identifier)

namespace mylib::detail::libgomp {
namespace {

// The file that our calls go to. Wheels such as scikit-learn's load copies of their own beside it.
const char* runtime_file() {
  Dl_info found{};
  return dladdr(reinterpret_cast<void*>(omp_get_num_threads), &found) != 0 ? found.dli_fname : "";
}

bool is_first_thread() { return syscall(SYS_gettid) == getpid(); }

// All 0 if the storage is not found, or too large.
FirstThread::Words own_words() {
  struct Storage {
    const char* file = runtime_file();
    std::array<size_t, 2> start{};
    size_t bytes = 0;
  } storage;
  const auto look_at = [](dl_phdr_info* module, size_t /*size*/, void* wanted) {
    auto& found = *static_cast<Storage*>(wanted);
    if (std::strcmp(module->dlpi_name, found.file) != 0) return 0;
    found.start[0] = module->dlpi_tls_modid;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) found.bytes = segment.p_memsz;
    }
    return 1;
  };
  dl_iterate_phdr(look_at, &storage);
  FirstThread::Words words{};
  if (0 < storage.bytes && storage.bytes <= sizeof(words))
    std::memcpy(words.data(), __tls_get_addr(storage.start.data()), storage.bytes);
  return words;
}

}  // namespace

// A name would not tell: conda installs LLVM's runtime as libgomp.so.1.
bool is_the_runtime() {
  void* runtime = dlopen(runtime_file(), RTLD_LAZY | RTLD_NOLOAD);
  if (runtime == nullptr) return true;
  const bool is_intels_or_llvms = dlsym(runtime, "__kmpc_fork_call") != nullptr;
  dlclose(runtime);
  return !is_intels_or_llvms;
}

bool end_pool() { return omp_pause_resource_all(omp_pause_soft) == 0; }

FirstThread::FirstThread() {
  if (is_first_thread()) words_ = own_words();
}

bool FirstThread::may_be_this_thread_with_a_pool() const {
  if (!is_first_thread()) return false;
  if (!words_) return true;
  Words before;
  Words after;
  std::thread([&] {
    // These set words too, but start no pool.
    omp_set_num_threads(2);
    omp_get_place_num();
    before = own_words();
    run_on_openmp(2, 2, [](int64_t /*task*/, int /*worker*/) {});
    after = own_words();
    end_pool();
  }).join();
  bool has_signs = false;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i] != 0 || after[i] == 0) continue;
    if ((*words_)[i] != 0) return true;
    has_signs = true;
  }
  return !has_signs;
}

}  // namespace mylib::detail::libgomp
#endif
