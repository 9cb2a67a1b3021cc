#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun::zarr {

FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance);
std::vector<std::string> datasets(const std::string& path);

}  // namespace flowrun::zarr
