#pragma once

#include "runtime/plan/builder.hpp"

namespace flowrun {

// A frame of `table`, whose length is known, for each of the scalar `indices`.
Stream taken_frames(Builder& graph, const Stream& table, const Stream& indices);

}  // namespace flowrun
