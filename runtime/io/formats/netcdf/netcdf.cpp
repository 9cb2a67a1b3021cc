#include "runtime/io/formats/hdf5/chunk_writer.hpp"
#include "runtime/io/formats/netcdf/read.hpp"

namespace flowrun {

Format netcdf_format() {
  return {.name = "netcdf",
          .extensions = {".nc", ".nc4", ".cdf"},
          .read_header = nullptr,
          .written_as = hdf5::written_as_netcdf,
          .make_sink = nullptr,
          .keeps = [](const std::string&) { return true; },
          .locate = netcdf::locate,
          .datasets = netcdf::datasets,
          .make_container = hdf5::make_netcdf_container};
}

}  // namespace flowrun
