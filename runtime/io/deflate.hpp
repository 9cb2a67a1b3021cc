// Whole blocks of deflated data, as gzip, PNG and HDF5 hold them.
#pragma once

#include <vector>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

enum class Wrapper : std::uint8_t { gzip, zlib };

std::vector<u8> deflated(ConstBytes from, Wrapper wrapper);

// A gzip member that holds `bytes` as they are.
std::string stored_gzip_member(std::string_view bytes);

// Unwraps zlib data. Returns how much of `to` it filled, or nothing if it is damaged or too long.
std::optional<size_t> inflated(ConstBytes from, Bytes to);

}  // namespace flowrun
