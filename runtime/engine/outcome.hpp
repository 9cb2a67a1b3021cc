#pragma once

#include <flowrun/report.hpp>

namespace flowrun {

class Ranks;

// What one run did, or several together.
struct Outcome {
  Report report{};
  bool has_effects = false;  // it writes in place or calls code that does, so its order matters
};

// Of runs that followed each other or, if `together`, that ran side by side.
void add(Outcome& total, const Outcome& part, bool together);

// Every rank calls it.
Report of_all_ranks(Ranks& ranks, Report own);

}  // namespace flowrun
