#include "mylib/override/profile.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <torch/library.h>

#include <chrono>
#include <map>

#include "mylib/base/fork.h"
#include "mylib/memory/pool.h"
#include "mylib/ops/operator.h"
#include "mylib/override/journal.h"

namespace mylib::override {
namespace {

using Clock = std::chrono::steady_clock;

struct Cost {
  int64_t calls = 0;
  Clock::duration time{};
};

// Costs by operator and verdict. The operator is the outermost one, which the program called. The
// verdict is that of the innermost one that has any, and else empty: half of rot90's time may count
// as taken, because a flip was.
struct Ledger {
  std::mutex& mutex = detail::fork_safe_mutex<Ledger>();
  std::map<std::pair<std::string, std::string_view>, Cost> costs;
  std::atomic<at::CallbackHandle> callbacks = at::INVALID_CALLBACK_HANDLE;
  // If there is one, it gets all that is booked here, and what the tally and the pool count.
  std::atomic<Journal*> journal = nullptr;
  memory::Pool::Usage journaled;
};

Ledger& ledger = *new Ledger;

// An operator that is running.
struct Frame {
  std::string_view name;
  std::string_view verdict;
  Clock::time_point start;
  Clock::duration booked{};  // For operators inside it.
};

constexpr int kMostFrames = 32;  // Deeper operators count towards those around them.
thread_local std::array<Frame, kMostFrames> frames;
thread_local int frame_count = 0;

std::unique_ptr<at::ObserverContext> open_frame(const at::RecordFunction& event) {
  // Scopes with no schema, such as the nodes of a backward pass, only group operators. The time of
  // a parallel region is already that of the operator around it.
  if (frame_count == kMostFrames || at::in_parallel_region() || !event.operator_name())
    return nullptr;
  struct Opened : at::ObserverContext {};
  auto opened = std::make_unique<Opened>();
  const std::string_view name = event.name();
  frames[frame_count++] = {name, ops::is_ours(name) ? "ours" : "", Clock::now()};
  return opened;
}

void journal_pool(Journal& journal) {
  const memory::Pool::Usage now = memory::shared_pool().usage();
  const memory::Pool::Usage before = std::exchange(ledger.journaled, now);
  journal.add({"pool", "buffers"}, now.buffers - before.buffers);
  journal.add({"pool", "served"}, now.served - before.served);
  journal.add({"pool", "reused"}, now.reused - before.reused);
}

void close_frame(const at::RecordFunction& /*event*/, at::ObserverContext* opened) {
  if (opened == nullptr) return;
  const Frame& frame = frames[--frame_count];
  const Clock::duration time = Clock::now() - frame.start;
  if (frame_count > 0) {
    Frame& outer = frames[frame_count - 1];
    // One overload that calls another, as sum() does, is one call to the user.
    const bool is_the_same = outer.name == frame.name && outer.verdict.empty();
    if (is_the_same) outer.verdict = frame.verdict;
    if (is_the_same || frame.verdict.empty()) {
      outer.booked += frame.booked;
      return;
    }
    outer.booked += time;
  }
  const std::scoped_lock lock(ledger.mutex);
  Cost& cost = ledger.costs[{std::string(frames[0].name), frame.verdict}];
  const int64_t calls = frame_count == 0 ? 1 : 0;
  const std::chrono::nanoseconds own = time - frame.booked;
  cost.calls += calls;
  cost.time += own;
  if (Journal* journal = ledger.journal) {
    journal->add({"calls", frames[0].name, frame.verdict}, calls);
    journal->add({"nanoseconds", frames[0].name, frame.verdict}, own.count());
    journal_pool(*journal);
  }
}

// For all threads. Returns whether it was on.
bool set_profiling(bool on) {
  const at::CallbackHandle old = ledger.callbacks.exchange(
      on ? at::addGlobalCallback(at::RecordFunctionCallback(open_frame, close_frame)
                                     .scopes({at::RecordScope::FUNCTION}))
         : at::INVALID_CALLBACK_HANDLE);
  if (old != at::INVALID_CALLBACK_HANDLE) at::removeCallback(old);
  return old != at::INVALID_CALLBACK_HANDLE;
}

// Operators, verdicts, calls and nanoseconds, so far.
auto profile_costs() {
  using Texts = std::vector<std::string>;
  std::tuple<Texts, Texts, std::vector<int64_t>, std::vector<int64_t>> columns;
  auto& [names, verdicts, calls, times] = columns;
  const std::scoped_lock lock(ledger.mutex);
  for (const auto& [key, cost] : ledger.costs) {
    names.push_back(key.first);
    verdicts.emplace_back(key.second);
    calls.push_back(cost.calls);
    times.push_back(std::chrono::nanoseconds(cost.time).count());
  }
  return columns;
}

}  // namespace

void note_verdict(std::string_view verdict, std::string_view takeover) {
  if (ledger.callbacks == at::INVALID_CALLBACK_HANDLE) return;
  if (frame_count > 0) frames[frame_count - 1].verdict = verdict;
  Journal* journal = ledger.journal;
  if (journal != nullptr && !takeover.empty()) journal->add({"tally", takeover, verdict}, 1);
}

TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  library.def("set_profiling", set_profiling);
  library.def("profile_costs", profile_costs);
  // Never destroyed: other threads may still call while the process exits.
  library.def("write_journal", [](const std::string& path) { ledger.journal = new Journal(path); });
  library.def("read_journal", [](const std::string& path) { return Journal(path).totals(); });
}

}  // namespace mylib::override
