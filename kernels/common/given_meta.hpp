#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// Sets the entries of the node's key `meta`, if it has one, in the metadata of this stream.
void set_given_meta(const Args& args, const Stream& stream, Metadata& meta);

}  // namespace flowrun
