#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun::hdf5 {

// Every dataset's full name, and that of whatever can't be opened and so may be one.
std::vector<std::string> datasets(const std::string& path);

// With no name, the file must hold exactly one dataset.
FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance);
// The same as NetCDF has it, with fill values in the records that a variable lacks.
FoundArray locate_variable(const std::string& path, const std::string& name);

}  // namespace flowrun::hdf5
