#pragma once

#include "runtime/io/gathered_source.hpp"

namespace flowrun {

// Where the bytes of a stream of tiles belong in an array. It is the reverse of gathering, so a run
// of zeros is padding, which is dropped.
struct Scattering {
  GatheredSource::Runs runs;
  int whole;  // the graph's value for the array

  // Returns how many bytes weren't padding.
  int64_t put(Sink& sink, int64_t offset, ConstBytes from) const {
    int64_t kept = 0;
    while (!from.empty()) {
      const GatheredSource::Run run = runs(offset);
      const ConstBytes piece = from.first(std::min(run.bytes, std::ssize(from)));
      if (run.from != GatheredSource::Run::kZeros) {
        sink.put(run.from, piece);
        kept += std::ssize(piece);
      }
      from = from.subspan(piece.size());
      offset += std::ssize(piece);
    }
    return kept;
  }
};

}  // namespace flowrun
