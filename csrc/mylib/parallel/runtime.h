// Who runs parallel work: the backend and the thread count.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mylib/base/export.h"
#include "mylib/base/function_ref.h"

namespace mylib {

// The default for the least work, in elements, that is worth a task. Waking a thread takes as long.
inline constexpr int64_t kGrainSize = 32768;

// "openmp", "tbb" or "serial", for the whole process. Calls under way finish on the old backend.
// Throws std::invalid_argument for a name that this build lacks.
MYLIB_API void set_backend(std::string_view name);
MYLIB_API std::string get_backend();
MYLIB_API std::vector<std::string> available_backends();

// The workers that a parallel call made here would have; worker indices are below it. This is
// torch's thread count for the calling thread, or 1 inside a parallel region, on the serial
// backend, and in a forked child that may have inherited every backend's pool.
MYLIB_API int worker_count();

namespace detail {

// How long a loop takes on one thread, as the elements that a sum reads in that time.
struct Work {
  double elements;

  // Their product, which may be beyond int64.
  template <class... Numbers>
  explicit Work(Numbers... factors) : elements((static_cast<double>(factors) * ...)) {}
};

// worker_count(), or 1 if waking so many would take longer than they save. There is nothing in
// between: libgomp ends the threads that a region leaves out, and ATen's next would start them
// again.
MYLIB_API int workers_for(Work work);

// Runs the body with one worker, so that what it writes stays in this core's cache.
MYLIB_API void run_alone(FunctionRef<void()> body);

using Task = FunctionRef<void(int64_t task, int worker)>;

// Runs tasks 0..count, which must not wait for each other, on the `workers` that worker_count()
// gave. After an exception no further task starts, and the first one is rethrown here.
MYLIB_API void run_tasks(int64_t count, int workers, Task task);

}  // namespace detail
}  // namespace mylib
