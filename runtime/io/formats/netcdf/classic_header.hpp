// The header of NetCDF's formats from before HDF5: CDF-1, CDF-2 and CDF-5. All is big-endian.
#pragma once

#include "runtime/io/formats/attributes.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun::netcdf {

struct Variable {
  std::string name;
  std::vector<std::string> dimensions{};
  Shape shape{};
  AttributeMap attributes{};
  std::optional<DType> dtype{};  // none for text
  int64_t offset = 0;
  // Axis 0 of a record variable can grow, so the entries of all such variables alternate.
  bool has_records = false;

  // Of one record, or else of it all.
  int64_t piece_bytes() const;
};

struct ClassicHeader {
  std::vector<Variable> variables;
  int64_t record_bytes = 0;  // of all record variables together
};

bool is_classic(std::string_view first_bytes);

// Throws InputError.
ClassicHeader read_classic_header(const NextBytes& next, int64_t file_bytes);

}  // namespace flowrun::netcdf
