// An array's attributes, in any of the formats that follow NetCDF's conventions.
#pragma once

#include "runtime/base/metadata.hpp"
#include "runtime/io/unpacking.hpp"

namespace flowrun {

// One text, or some numbers.
struct Attribute {
  std::optional<std::string> text{};
  std::vector<long double> numbers{};
  bool is_whole = false;  // by its type
  bool is_float32 = false;
};
using AttributeMap = std::map<std::string, Attribute>;

// Those that metadata can hold.
MetaEntries entries_of(const AttributeMap& attributes);
CfAttributes cf_attributes_of(const AttributeMap& attributes);
Metadata metadata_of(const MetaEntries& entries, std::vector<Dimension> dimensions, size_t rank);

// Metadata holds no list and no uint64, so such marks of missing values pass through it as text.
inline bool is_mark(const std::string& name) {
  return name == "_FillValue" || name == "missing_value";
}

// The numbers that an attribute's text stands for. None if it says nothing about the values.
std::vector<long double> numbers_spelt(const std::string& name, std::string_view text);

}  // namespace flowrun
