// Reads classic NetCDF itself, and NetCDF-4 as the HDF5 that it is.
#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun::netcdf {

FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance);
std::vector<std::string> datasets(const std::string& path);

}  // namespace flowrun::netcdf
