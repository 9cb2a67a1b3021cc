// What makes an HDF5 file NetCDF-4: each dimension is a dataset, called a scale, which refers to
// the variables that use it, as they do to it. Call under a Lock.
#pragma once

#include "runtime/io/formats/hdf5/library.hpp"
#include "runtime/io/formats/shared_axes.hpp"

namespace flowrun::hdf5 {

// For a file, a group or a dataset. netCDF can change a file only if it knows in which order things
// were made.
Id ordered_creation(const std::string& kind);

void add_netcdf_attributes(const Id& variable, const MetaEntries& entries);

// `variables` are the datasets of the arrays.
void add_dimensions(const Id& file, const std::deque<OutputArray>& arrays,
                    std::span<const Id> variables);

}  // namespace flowrun::hdf5
