// Who runs parallel work: the backend and the thread count.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mylib/base/export.h"
#include "mylib/base/function_ref.h"

namespace mylib {

// "openmp", "tbb" or "serial", for the whole process. Calls under way finish on the old backend.
// Throws std::invalid_argument for a name that this build lacks.
MYLIB_API void set_backend(std::string_view name);
MYLIB_API std::string get_backend();
MYLIB_API std::vector<std::string> available_backends();

// The workers that a parallel call made here would have; worker indices are below it. This is
// torch's thread count for the calling thread, or 1 inside a parallel region, on the serial
// backend, and in a forked child that may have inherited the backend's pool.
MYLIB_API int worker_count();

namespace detail {

using Task = FunctionRef<void(int64_t task, int worker)>;

// Runs tasks 0..count, which must not wait for each other, on the `workers` that worker_count()
// gave. After an exception no further task starts, and the first one is rethrown here.
MYLIB_API void run_tasks(int64_t count, int workers, Task task);

}  // namespace detail
}  // namespace mylib
