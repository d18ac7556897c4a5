#include "mylib/memory/frames.h"

#include <array>

namespace mylib::memory {
namespace {

constexpr uintptr_t kFramesInATable = 1 << 14;
constexpr uintptr_t kBytesInATable = kFramesInATable * kHugePage;

using FrameTable = std::array<Frame, kFramesInATable>;

std::array<std::atomic<FrameTable*>, (uintptr_t{1} << 48) / kBytesInATable> frame_tables;

uintptr_t table_of(const void* address) {
  return reinterpret_cast<uintptr_t>(address) / kBytesInATable;
}

}  // namespace

bool is_in_a_mapped_frame(const void* address) {
  return table_of(address) < frame_tables.size() && frame_tables[table_of(address)] != nullptr &&
         frame_at(static_cast<const char*>(address)).is_mapped;
}

bool make_frames(Span span) {
  if (table_of(span.end - 1) >= frame_tables.size()) return false;
  for (uintptr_t i = table_of(span.begin); i <= table_of(span.end - 1); ++i) {
    if (frame_tables[i] != nullptr) continue;
    FrameTable* none = nullptr;
    auto* table = new FrameTable;
    if (!frame_tables[i].compare_exchange_strong(none, table)) delete table;
  }
  return true;
}

Frame& frame_at(const char* address) {
  FrameTable& table = *frame_tables[table_of(address)];
  return table[reinterpret_cast<uintptr_t>(address) / kHugePage % kFramesInATable];
}

}  // namespace mylib::memory
