#pragma once

#include "mylib/copy/copy.h"

namespace mylib::copy {

// reverse_sequence where the sequences lie side by side. Returns false, and does nothing, if they
// are so few that one by one is quicker.
bool reverse_time_first(const Problem& problem, size_t seq_dim, size_t batch_dim,
                        const Array& lengths);

}  // namespace mylib::copy
