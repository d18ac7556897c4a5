// Which takeovers are on, and whether the pool is.
#include <torch/library.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "mylib/base/fork.h"
#include "mylib/memory/pool.h"
#include "mylib/override/allocator.h"
#include "mylib/override/override.h"
#include "mylib/override/takeover.h"

namespace mylib {
namespace {

using override::Level;
using PoolUse = memory::Pool::Use;
using override::Takeover;
using override::takeovers;

struct Selection {
  std::map<const Takeover*, Level> levels;
  bool memory = false;
};

bool selects(std::string_view name, const Takeover& takeover) {
  for (const std::string_view prefix : {"linalg.", "linalg_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "index_add_") name.remove_suffix(1);
  // Python's torch.norm calls linalg.vector_norm.
  return name == takeover.name || name == "all" ||
         (name == "norm" && takeover.name == "vector_norm");
}

Selection selection_of(const OverrideNames& names) {
  Selection chosen;
  for (const std::string& name : names) {
    const bool by_rule = name == "default" || name == "kernels";
    chosen.memory |= name == "default" || name == "all" || name == "memory";
    bool known = name == "memory";
    for (const Takeover& takeover : takeovers()) {
      if (!by_rule && !selects(name, takeover)) continue;
      known = true;
      Level& level = chosen.levels[&takeover];
      level = std::max(level, by_rule ? Level::kWhereFaster : Level::kAlways);
    }
    if (known) continue;
    std::string message = "mylib: the override has no operator '" + name +
                          "'; choose from all, default, kernels, memory";
    for (const Takeover& takeover : takeovers()) message.append(", ").append(takeover.name);
    throw std::invalid_argument(message);
  }
  if (!chosen.levels.empty()) {
    static std::once_flag installed;
    std::call_once(installed, override::install_kernels);
  }
  return chosen;
}

// The open scopes by age. The youngest is in force, and the oldest never closes.
class Scopes {
 public:
  template <class Edit>
  void edit(PoolUse without_memory, Edit change) {
    const std::scoped_lock lock(mutex_);
    change(open_);
    const Selection& chosen = open_.rbegin()->second;
    for (Takeover& takeover : takeovers()) {
      const auto found = chosen.levels.find(&takeover);
      takeover.level = found == chosen.levels.end() ? Level::kOff : found->second;
    }
    override::use_pool(chosen.memory ? PoolUse::kOn : without_memory);
  }

 private:
  // The pool's locks are taken inside ours, so it has to be the older one.
  std::mutex& mutex_ = (memory::shared_pool(), detail::fork_safe_mutex<Scopes>());
  std::map<int64_t, Selection> open_{{0, {}}};
};

Scopes& scopes = *new Scopes;

// Returns whether that is the scope which never closes.
bool replace_youngest(const OverrideNames& only) {
  const Selection chosen = selection_of(only);
  bool lasts = false;
  scopes.edit(PoolUse::kOff, [&](auto& open) {
    open.rbegin()->second = chosen;
    lasts = open.size() == 1;
  });
  return lasts;
}

// One entry for each takeover and outcome that has occurred.
std::tuple<std::vector<std::string>, std::vector<std::string>, std::vector<int64_t>> counts() {
  std::vector<std::string> names;
  std::vector<std::string> outcomes;
  std::vector<int64_t> calls;
  for (const Takeover& takeover : takeovers()) {
    for (size_t i = 0; i < takeover.counts.size(); ++i) {
      if (takeover.counts[i] == 0) continue;
      names.emplace_back(takeover.name);
      outcomes.emplace_back(override::kOutcomeNames[i]);
      calls.push_back(takeover.counts[i]);
    }
  }
  return {names, outcomes, calls};
}

}  // namespace

void enable_override(const OverrideNames& only) { replace_youngest(only); }

void disable_override() { enable_override({}); }

bool is_override_enabled() {
  return memory::shared_pool().is_on() ||
         std::ranges::any_of(
             takeovers(), [](const Takeover& takeover) { return takeover.level != Level::kOff; });
}

int64_t detail::open_override_scope(const OverrideNames& only) {
  const Selection chosen = selection_of(only);
  int64_t scope = 0;
  scopes.edit(PoolUse::kPaused,
              [&](auto& open) { open[scope = open.rbegin()->first + 1] = chosen; });
  return scope;
}

void detail::close_override_scope(int64_t scope) noexcept {
  if (scope != 0) scopes.edit(PoolUse::kPaused, [&](auto& open) { open.erase(scope); });
}

TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  library.def("enable_override", replace_youngest);
  library.def("is_override_enabled", is_override_enabled);
  library.def("open_override_scope", detail::open_override_scope);
  library.def("close_override_scope", [](int64_t scope) { detail::close_override_scope(scope); });
  library.def("override_counts", counts);
}

}  // namespace mylib
