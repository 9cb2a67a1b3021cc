// What a node's result knows because its inputs did. An op describes its result's axes; the facts
// are passed on here, for as long as they stay true.
#pragma once

#include <span>

#include "runtime/plan/lengths.hpp"
#include "runtime/plan/stream.hpp"

namespace flowrun {

// Before the op runs: the lasting facts of the first input that is a stream.
Metadata inherited_facts(std::span<const Stream> inputs);

// After it has run: drops those that another input or the result itself belies.
void drop_untrue_facts(Stream& result, std::span<const Stream> inputs, const Lengths& lengths);

}  // namespace flowrun
