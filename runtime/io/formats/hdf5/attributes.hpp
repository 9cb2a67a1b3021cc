// Attributes as metadata, and back. Call under a Lock.
#pragma once

#include "runtime/io/formats/hdf5/library.hpp"
#include "runtime/io/unpacking.hpp"

namespace flowrun::hdf5 {

std::vector<std::string> attribute_names(const Id& object);

MetaEntries entries_of(const Id& dataset);
// Its elements may add axes to its shape, up to `rank`.
Metadata metadata_of(const Id& file, const Id& dataset, const Shape& shape, size_t rank);
CfAttributes cf_attributes_of(const Id& dataset);
bool is_dimension_scale(const Id& object);
// NetCDF keeps a dimension that has no variable as a dataset with no values.
bool is_bare_dimension(const Id& dataset);

// What a result's file and its dataset are given.
struct Attributes {
  MetaEntries of_file;
  MetaEntries of_dataset;
};
Attributes attributes_for(const ArrayInfo& array, const std::string& dataset);
void add_attributes(const Id& object, const MetaEntries& entries);

}  // namespace flowrun::hdf5
