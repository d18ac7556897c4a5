// Writing what was found.
#pragma once

#include "mylib/select/picks.h"

namespace mylib::select {

// The elements of a band's rows that were picked, and their indices.
void write_elements(const Rows& rows, const Output& output, const Band& band, const Picks& picks,
                    int64_t targets);

// The same for one row, at the offsets that for_each_row gives.
void write_row(const Rows& rows, const Output& output, int64_t from, int64_t to,
               std::span<const int64_t> places);

}  // namespace mylib::select
