#include "mylib/memory/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "mylib/base/divide.h"

namespace mylib::memory {
namespace {

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

int64_t offset_in_huge_page(const char* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % kHugePage);
}

char* next_huge_page(char* address) {
  return address + ((kHugePage - offset_in_huge_page(address)) % kHugePage);
}

}  // namespace

int64_t round_up_to_pages(int64_t bytes) {
  return detail::ceil_div(bytes, page_size()) * page_size();
}

Span huge_pages_in(Span span) {
  const Span whole{next_huge_page(span.begin), span.end - offset_in_huge_page(span.end)};
  return whole.empty() ? Span{} : whole;
}

void prefer_huge_pages(Span span) { madvise(span.begin, span.size(), MADV_HUGEPAGE); }

Span map_pages(int64_t bytes) {
  const int64_t room = bytes + kHugePage;
  void* mapped = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  const Span all{static_cast<char*>(mapped), static_cast<char*>(mapped) + room};
  const Span aligned = Span{next_huge_page(all.begin), all.end}.first(bytes);
  unmap_pages({all.begin, aligned.begin});
  unmap_pages({aligned.end, all.end});
  prefer_huge_pages(aligned);
  return aligned;
}

void unmap_pages(Span span) {
  if (!span.empty()) munmap(span.begin, span.size());
}

bool move_pages(Span from, Span to) {
  return mremap(from.begin, from.size(), to.size(), MREMAP_MAYMOVE | MREMAP_FIXED, to.begin) !=
         MAP_FAILED;
}

void offer_pages(Span span) { madvise(span.begin, span.size(), MADV_FREE); }

int64_t private_resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  // With a buffer of ours the stream does not allocate one, which could throw.
  char buffer[128];
  std::ifstream file;
  file.rdbuf()->pubsetbuf(buffer, sizeof(buffer));
  file.open("/proc/self/statm");
  file >> mapped >> resident >> shared;
  return (resident - shared) * page_size();
}

}  // namespace mylib::memory
