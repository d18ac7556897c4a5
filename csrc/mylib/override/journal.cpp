#include "mylib/override/journal.h"

#include <c10/util/hash.h>

#include <atomic>
#include <filesystem>

namespace mylib::override {

Journal::Journal(const std::string& path) {
  const size_t bytes = std::filesystem::file_size(path);
  mapping_ = at::MapAllocator::makeDataPtr(
      path, at::ALLOCATOR_MAPPED_SHARED | at::ALLOCATOR_MAPPED_NOCREATE, bytes, nullptr);
  entries_ = {static_cast<Entry*>(mapping_.get()), bytes / sizeof(Entry)};
}

void Journal::add(const Key& key, int64_t amount) {
  if (amount == 0) return;
  const uint64_t hash = std::max<uint64_t>(c10::get_hash(key[0], key[1], key[2]), 1);
  for (size_t step = 0; step < entries_.size(); ++step) {
    Entry& entry = entries_[(hash + step) % entries_.size()];
    uint64_t found = 0;
    if (std::atomic_ref(entry.hash).compare_exchange_strong(found, hash)) {
      c10::str(key[0], '\t', key[1], '\t', key[2]).copy(entry.key, sizeof(entry.key) - 1);
    } else if (found != hash) {
      continue;
    }
    std::atomic_ref(entry.total).fetch_add(amount, std::memory_order_relaxed);
    return;
  }
}

std::tuple<std::vector<std::string>, std::vector<int64_t>> Journal::totals() const {
  std::vector<std::string> keys;
  std::vector<int64_t> totals;
  for (const Entry& entry : entries_) {
    if (entry.total == 0) continue;
    keys.emplace_back(entry.key);
    totals.push_back(entry.total);
  }
  return {keys, totals};
}

}  // namespace mylib::override
