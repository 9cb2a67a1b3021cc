#pragma once

#include <span>

#include "runtime/base/buffer.hpp"
#include "runtime/expr/expr.hpp"

namespace flowrun {

// The vectorised loops that the CPU runs over a tile, chosen for the processor at hand.

// Returns whether an integer overflowed.
using Loop = bool (*)(void* out, const void* a, const void* b, const void* c, int count);
Loop cpu_loop(Op op, Reg operands, Reg result);

// Float arithmetic in which each result is an operand of the next, and so stays in registers.
struct Link {
  enum class Form : std::uint8_t { add, mul, sub, sub_from, div, div_into, square, neg, fabs };
  Form form;
  bool is_constant;  // its other operand
  int operand;       // among the `values`
};
using Chain = void (*)(void* out, const void* first, std::span<const Link> links,
                       const void* const* values, int count);
Chain cpu_chain(Reg type);

// Fetches the scalars at first + k * stride or, given a table, at first + table[k].
using Gather = void (*)(void* out, const u8* data, i64 first, i64 stride, const i64* table,
                        int count);
Gather cpu_gather(Codec codec, bool swapped);
Gather cpu_gather_as_float(Codec codec);  // none unless it is an 8-bit or 16-bit integer
Gather cpu_count(Reg type);               // gives the positions themselves
Gather cpu_move(DType dtype);             // copies whole elements as they are

// Encodes one part, or interleaves two.
using Scatter = void (*)(u8* out, const void* first, const void* second, int count);
Scatter cpu_scatter(Codec codec);

}  // namespace flowrun
