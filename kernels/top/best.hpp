// The two ways to keep the best values of each column. Both give rows of an Entry for each column,
// as pairs of uint64, with the best row first.
#pragma once

#include "kernels/top/heap.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun::top {

struct Search {
  DType dtype;
  Coding coding;
  int64_t columns;
  int64_t count;  // of the best

  // Calls `visit` with a zero of the unsigned type as wide as a value.
  template <class Visit>
  auto with_word(Visit visit) const {
    const int bits = info(dtype).bits;
    return bits == 8    ? visit(u8{})
           : bits == 16 ? visit(u16{})
           : bits == 32 ? visit(u32{})
                        : visit(u64{});
  }
};

// A frame for each piece of so many rows. Places count from the start of the piece if it is a
// `whole` line, and otherwise from the stream's.
Stream best_of_pieces(Builder& graph, const Stream& in, const Search& search, int64_t rows,
                      bool whole);

// Of all the frames, in one pass.
Stream best_of_stream(Builder& graph, const Stream& in, const Search& search);
int64_t bytes_held_for(const Search& search);

// The CPU's vectorised parts.

// As Heap::find_in for one column, whose values lie side by side.
void find_in_line(const Search& search, const u8* words, int64_t rows, int64_t first_place,
                  Entry* best);

inline constexpr int64_t kSpan = 64;
// Where each span starts that has a key below its column's limit. The `limits` are keys, and go on
// round the columns for a span more.
std::vector<int64_t> promising_spans(const Search& search, const u8* words, Range elements,
                                     const u8* limits);

}  // namespace flowrun::top
