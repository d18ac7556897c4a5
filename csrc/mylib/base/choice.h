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
// names, or else at the first.
template <class T>
class Choice {
 public:
  using Option = std::pair<std::string, T>;

  Choice(std::string what, const char* variable, std::vector<Option> options)
      : what_(std::move(what)), options_(std::move(options)), current_(options_.data()) {
    const char* name = std::getenv(variable);
    if (name != nullptr && *name != '\0') current_ = find(name, std::string(" in ") + variable);
  }

  const Option& get() const { return *current_.load(std::memory_order_relaxed); }
  void set(std::string_view name) { current_ = find(name, ""); }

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
  std::atomic<const Option*> current_;
};

}  // namespace mylib
