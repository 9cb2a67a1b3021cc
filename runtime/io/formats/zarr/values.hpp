// How Zarr's metadata spells types, numbers and attributes.
#pragma once

#include "runtime/io/formats/attributes.hpp"
#include "runtime/io/formats/zarr/json.hpp"

namespace flowrun::zarr {

struct ItemType {
  DType dtype;
  bool swapped = false;

  int64_t bytes() const { return bytes_of(dtype, 1); }
};

// By a name such as "float32", or by NumPy's code such as ">f4". Throws InputError for any other.
ItemType type_in(const Json& object, const std::string& key);

// One item, as it would be stored. Null is zero.
std::vector<u8> fill_value_of(const Json& array, ItemType type);

AttributeMap attributes_from(const Json& object);

}  // namespace flowrun::zarr
