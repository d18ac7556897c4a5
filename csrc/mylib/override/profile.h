// Adds up the time of the operators that a program calls, by what the override did with them.
#pragma once

#include <string_view>

namespace mylib::override {

// Says what became of the operator that is running on this thread, if a profile is being taken.
// The text must be a constant. A journal tallies the call too, if it names the takeover.
void note_verdict(std::string_view verdict, std::string_view takeover = {});

}  // namespace mylib::override
