#pragma once

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mylib {

// A process-wide choice among named options. It starts at the option that the environment variable
// names, or else at the one with the index `fallback`.
template <class T>
class Choice {
 public:
  using Option = std::pair<std::string, T>;

  Choice(std::string what, const char* variable, std::vector<Option> options, size_t fallback = 0)
      : what_(std::move(what)), options_(std::move(options)), fallback_(&options_[fallback]) {
    const char* name = std::getenv(variable);
    if (name != nullptr && *name != '\0') chosen_ = find(name, std::string(" in ") + variable);
  }

  const Option& get() const {
    const Option* chosen = chosen_.load(std::memory_order_relaxed);
    return chosen != nullptr ? *chosen : *fallback_;
  }
  void set(std::string_view name) { chosen_ = find(name, ""); }
  bool was_chosen() const { return chosen_.load(std::memory_order_relaxed) != nullptr; }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(options_.size());
    for (const Option& option : options_) all.push_back(option.first);
    return all;
  }

 private:
  const Option* find(std::string_view name, const std::string& where) const {
    std::string known;
    for (const Option& option : options_) {
      if (option.first == name) return &option;
      known += (known.empty() ? "" : ", ") + option.first;
    }
    throw std::invalid_argument("mylib: " + what_ + " '" + std::string(name) + "'" + where +
                                " is not available; choose from " + known);
  }

  std::string what_;
  std::vector<Option> options_;
  const Option* fallback_;
  std::atomic<const Option*> chosen_ = nullptr;
};

}  // namespace mylib
