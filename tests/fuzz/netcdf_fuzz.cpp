#include "runtime/io/formats/netcdf/classic_header.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using namespace flowrun;
  const netcdf::ClassicHeader header =
      netcdf::read_classic_header(bytes_from_start(std::string_view{bytes}), std::ssize(bytes));
  for (const netcdf::Variable& variable : header.variables) {
    metadata_of(entries_of(variable.attributes), {}, variable.shape.size());
    cf_attributes_of(variable.attributes);
  }
}
