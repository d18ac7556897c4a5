#include "mylib/parallel/backend.h"

namespace mylib::detail {

void run_serially(int64_t count, int /*threads*/, Task task) {
  for (int64_t i = 0; i < count; ++i) task(i, 0);
}

}  // namespace mylib::detail
