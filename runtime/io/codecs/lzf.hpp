#pragma once

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Returns how much of `to` it filled. Throws InputError if the data is damaged or too long.
size_t from_lzf(ConstBytes from, Bytes to);

}  // namespace flowrun
