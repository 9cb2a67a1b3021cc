#pragma once

#include "runtime/job/settings.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

// What a plan is made for.
struct Team {
  int threads;
  int gpus;         // a card counts each time that it is named
  int on_one_card;  // the most of those

  int devices(const Settings& settings) const { return gpus + (settings.cpu_helps ? 1 : 0); }
};

Team team_of(int threads, std::span<const int> gpus);

// Gives each of the GPU's segments to all the devices that can take its chunks.
void spread_over(const Team& team, const Settings& settings, const Graph& graph,
                 std::span<Segment> segments);

}  // namespace flowrun
