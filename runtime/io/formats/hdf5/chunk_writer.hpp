#pragma once

#include "runtime/io/formats/container.hpp"

namespace flowrun::hdf5 {

std::shared_ptr<Container> make_container(const std::string& path);

// The same with dimensions and coordinates, as NetCDF-4 has them.
std::shared_ptr<Container> make_netcdf_container(const std::string& path);
DType written_as_netcdf(DType dtype);

}  // namespace flowrun::hdf5
