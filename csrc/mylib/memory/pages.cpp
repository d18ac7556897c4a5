#include "mylib/memory/pages.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

#include "mylib/base/divide.h"

namespace mylib::memory {
namespace {

// MADV_COLLAPSE of Linux 6.1, which older headers lack.
constexpr int kCollapse = 25;

int64_t offset_in_huge_page(const char* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % kHugePage);
}

Span map_near(char* hint, int64_t bytes, int protection) {
  void* mapped = mmap(hint, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  return {static_cast<char*>(mapped), static_cast<char*>(mapped) + bytes};
}

// MADV_COLLAPSE would overrule an administrator who has turned them off.
bool are_huge_pages_allowed() {
  static const bool allowed = [] {
    std::string choices;
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), choices);
    return !choices.empty() && !choices.ends_with("[never]");
  }();
  return allowed;
}

// Unlike mincore, this leaves out pages that were only read, and those that a fork has shared.
int64_t written_bytes(Span span) {
  constexpr uint64_t kMappedHereAlone = uint64_t{1} << 56;
  std::vector<uint64_t> entries(span.size() / page_size());
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const ssize_t got = pread(file, entries.data(), entries.size() * sizeof(uint64_t),
                            reinterpret_cast<intptr_t>(span.begin) / page_size() * 8);
  close(file);
  const auto is_written = [](uint64_t entry) { return (entry & kMappedHereAlone) != 0; };
  return got < 0 ? 0 : std::ranges::count_if(entries, is_written) * page_size();
}

}  // namespace

int64_t page_size() {
  static const int64_t size = sysconf(_SC_PAGESIZE);
  return size;
}

int64_t round_up_to_pages(int64_t bytes) {
  return detail::ceil_div(bytes, page_size()) * page_size();
}

Span huge_pages_in(Span span) {
  const Span whole{span.begin + ((kHugePage - offset_in_huge_page(span.begin)) % kHugePage),
                   span.end - offset_in_huge_page(span.end)};
  return whole.empty() ? Span{} : whole;
}

Span huge_pages_around(Span span) {
  return huge_pages_in({span.begin - (kHugePage - 1), span.end + (kHugePage - 1)});
}

// Linux fills a gap from one end, which depends on the process, and we start in the middle.
Span find_unmapped(int64_t bytes) {
  // No more, since QEMU 7 takes memory for each page that was ever mapped.
  constexpr int64_t kPlenty = int64_t{4} << 30;
  const int64_t least = bytes + (2 * kHugePage);
  for (int64_t half = std::max(kPlenty, 2 * least); half >= least; half /= 2) {
    const Span gap = map_near(nullptr, 2 * half, PROT_NONE);
    unmap_pages(gap);
    if (!gap.empty()) return huge_pages_in(gap.last(half));
  }
  return {};
}

bool map_pages(Span span) {
  const Span mapped = map_near(span.begin, span.size(), PROT_READ | PROT_WRITE);
  if (mapped != span) unmap_pages(mapped);
  return mapped == span;
}

void unmap_pages(Span span) {
  if (!span.empty()) munmap(span.begin, span.size());
}

void drop_pages(Span span) {
  if (span.empty()) return;
  munlock(span.begin, span.size());
  madvise(span.begin, span.size(), MADV_DONTNEED);
}

bool move_pages(Span from, Span to) {
  return mremap(from.begin, from.size(), to.size(), MREMAP_MAYMOVE | MREMAP_FIXED, to.begin) !=
         MAP_FAILED;
}

bool offer_pages(Span span) { return madvise(span.begin, span.size(), MADV_FREE) == 0; }

void prefer_huge_pages(Span span) {
  if (!span.empty()) madvise(span.begin, span.size(), MADV_HUGEPAGE);
}

// The margin after a buffer may have a page to itself, which nobody writes.
bool merge_if_written(Span span) {
  return are_huge_pages_allowed() && written_bytes(span) >= span.size() - (span.size() / 64) &&
         madvise(span.begin, span.size(), kCollapse) == 0;
}

void allow_access(Span span) { mprotect(span.begin, span.size(), PROT_READ | PROT_WRITE); }

// This call compares, and wakes and moves no waiter. Unlike process_vm_readv, every sandbox has it.
bool is_readable_and_holds(const uint32_t* word, uint32_t value) {
  uint32_t other = 0;
  return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr, &other, value) == 0;
}

bool are_locked(Span span) {
  return msync(span.begin, span.size(), MS_INVALIDATE) != 0 && errno == EBUSY;
}

bool are_new_pages_locked() {
  const Span page = map_near(nullptr, page_size(), PROT_NONE);
  const bool locked = page.empty() || are_locked(page);
  unmap_pages(page);
  return locked;
}

void pass_on_to_children(Span span) {
  for (const int advice : {MADV_DOFORK, MADV_KEEPONFORK}) madvise(span.begin, span.size(), advice);
}

}  // namespace mylib::memory
