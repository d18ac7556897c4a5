// The stable sort of every row.
#pragma once

#include "mylib/order/results.h"

namespace mylib::order {

// Needs both results.
void sort_rows(Rows& rows, const Output& output, Coding coding);

}  // namespace mylib::order
