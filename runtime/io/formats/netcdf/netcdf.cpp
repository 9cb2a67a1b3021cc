#include "runtime/io/formats/netcdf/read.hpp"

namespace flowrun {

Format netcdf_format() {
  return {.name = "netcdf",
          .extensions = {".nc", ".nc4", ".cdf"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = netcdf::locate,
          .datasets = netcdf::datasets};
}

}  // namespace flowrun
