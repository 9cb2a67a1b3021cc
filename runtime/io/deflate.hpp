// Whole blocks of deflated data, as gzip, PNG and HDF5 hold them.
#pragma once

#include <vector>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

enum class Wrapper : std::uint8_t { gzip, zlib };

std::vector<u8> deflated(ConstBytes from, Wrapper wrapper);

// A gzip member that holds `bytes` as they are.
std::string stored_gzip_member(std::string_view bytes);

}  // namespace flowrun
