// Which takeovers are on, and whether the pool is.
#include <ranges>
#include <set>

#include "mylib/base/fork.h"
#include "mylib/ops/releases.h"
#include "mylib/ops/warn.h"
#include "mylib/override/allocator.h"
#include "mylib/override/override.h"
#include "mylib/override/takeover.h"

namespace mylib {
namespace {

using override::Level;
using PoolUse = memory::Pool::Use;
using override::takeovers;

// Never destroyed, so that a switch only has to swap a pointer.
struct Selection {
  std::vector<Level> levels;  // By a takeover's index. Empty if all are off.
  bool memory = false;

  auto operator<=>(const Selection&) const = default;
};

std::atomic<int64_t> release_of_torch = ops::kTorchRelease;

// The pool's locks are taken inside ours, so it has to be the older one.
std::mutex& switch_mutex = (memory::shared_pool(), detail::fork_safe_mutex<Selection>());
// The open scopes by age. The youngest is in force, and the oldest never closes.
auto& scopes = *new std::map<int64_t, const Selection*>{{0, new Selection}};

bool selects(std::string_view name, std::string_view takeover) {
  for (const std::string_view prefix : {"linalg.", "linalg_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "index_add_") name.remove_suffix(1);
  // Python's torch.norm calls linalg.vector_norm.
  return name == takeover || name == "all" || (name == "norm" && takeover == "vector_norm");
}

// Stock's results and errors change between releases, and the default set promises to keep them.
bool default_has_kernels() {
  if (release_of_torch <= ops::kNewestKnownRelease) return true;
  static std::atomic<bool> has_said = false;
  if (!has_said.exchange(true)) {
    ops::warn(c10::str("mylib: torch ", release_of_torch / 100, ".", release_of_torch % 100,
                       " is newer than any that this torch_ext was tested with, so the default "
                       "override only reuses memory. Upgrade torch_ext, or ask for the kernels by "
                       "name: enable(\"kernels,memory\")."));
  }
  return false;
}

const Selection* selection_of(const OverrideNames& names) {
  Selection chosen;
  for (const std::string& name : names) {
    chosen.memory |= name == "default" || name == "all" || name == "memory";
    if (name == "memory" || (name == "default" && !default_has_kernels())) continue;
    const bool by_floors = name == "default" || name == "kernels";
    bool known = false;
    chosen.levels.resize(takeovers().size());
    for (const auto& [own, takeover] : takeovers()) {
      if (!by_floors && !selects(name, own)) continue;
      known = true;
      Level& level = chosen.levels[takeover.index];
      level = std::max(level, by_floors ? Level::kWhereFaster : Level::kAlways);
    }
    if (known) continue;
    throw std::invalid_argument(c10::str("mylib: the override has no operator '", name,
                                         "'; choose from all, default, kernels, memory, ",
                                         c10::Join(", ", std::views::keys(takeovers()))));
  }
  static std::once_flag installed;
  if (!chosen.levels.empty()) std::call_once(installed, override::install_kernels);
  static auto& kept = *new std::set<Selection>;
  const std::scoped_lock lock(switch_mutex);
  return &*kept.insert(std::move(chosen)).first;
}

// Needs the lock.
void follow_youngest(PoolUse without_memory) {
  const auto& [levels, memory] = *scopes.rbegin()->second;
  override::levels_in_force = levels.empty() ? nullptr : levels.data();
  override::use_pool(memory ? PoolUse::kOn : without_memory);
}

// Returns whether that is the scope which never closes.
bool replace_youngest(const OverrideNames& only) {
  const Selection* chosen = selection_of(only);
  const std::scoped_lock lock(switch_mutex);
  scopes.rbegin()->second = chosen;
  follow_youngest(PoolUse::kOff);
  return scopes.size() == 1;
}

// For each takeover: its name, promise, dtypes and overloads, with spaces between them.
std::vector<std::string> describe_takeovers() {
  std::vector<std::string> lines;
  for (const auto& [name, each] : takeovers()) {
    lines.push_back(c10::str(name, ' ', static_cast<int>(each.traits.promise), ' ',
                             static_cast<int>(each.traits.dtypes), ' ',
                             c10::Join(" ", std::views::keys(each.installers))));
  }
  return lines;
}

// For each outcome that a takeover has had: its name, the outcome and the calls, with tabs.
std::vector<std::string> counts() {
  std::vector<std::string> lines;
  for (const auto& [name, each] : takeovers()) {
    for (size_t i = 0; i < each.counts.size(); ++i) {
      if (each.counts[i] > 0)
        lines.push_back(c10::str(name, '\t', each.texts[i].load(), '\t', each.counts[i].load()));
    }
  }
  return lines;
}

}  // namespace

// A call through the dispatcher takes several microseconds, so Python's blocks call these two by
// ctypes. A selection comes from _mylib::find_selection.
extern "C" MYLIB_API int64_t mylib_open_scope(const void* selection) noexcept {
  const std::scoped_lock lock(switch_mutex);
  const int64_t scope = scopes.rbegin()->first + 1;
  scopes[scope] = static_cast<const Selection*>(selection);
  follow_youngest(PoolUse::kPaused);
  return scope;
}

extern "C" MYLIB_API void mylib_close_scope(int64_t scope) noexcept {
  const std::scoped_lock lock(switch_mutex);
  if (scope != 0) scopes.erase(scope);
  follow_youngest(PoolUse::kPaused);
}

void enable_override(const OverrideNames& only) { replace_youngest(only); }
void disable_override() { enable_override({}); }
bool is_override_enabled() {
  const std::scoped_lock lock(switch_mutex);
  return *scopes.rbegin()->second != Selection{};
}

int64_t detail::open_override_scope(const OverrideNames& only) {
  return mylib_open_scope(selection_of(only));
}
void detail::close_override_scope(int64_t scope) noexcept { mylib_close_scope(scope); }

TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  library.def("enable_override", replace_youngest);
  library.def("is_override_enabled", is_override_enabled);
  library.def("find_selection", [](const OverrideNames& only) {
    return reinterpret_cast<int64_t>(selection_of(only));
  });
  library.def("assume_release", [](int64_t release) { release_of_torch = release; });
  library.def("takeovers", describe_takeovers);
  library.def("override_counts", counts);
}

}  // namespace mylib
