#include "runtime/io/endpoints.hpp"

#include "runtime/cluster/ranks.hpp"

namespace flowrun {

bool Sink::open_together(Ranks& ranks, const Stopping& stopping) {
  if (ranks.is_first()) open(stopping);
  return false;
}

}  // namespace flowrun
