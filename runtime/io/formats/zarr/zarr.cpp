#include "runtime/io/formats/zarr/read.hpp"
#include "runtime/io/formats/zarr/write.hpp"

namespace flowrun {

Format zarr_format() {
  return {.name = "zarr",
          .extensions = {".zarr"},
          .read_header = nullptr,
          .written_as = zarr::written_as,
          .make_sink = nullptr,
          .keeps = [](const std::string&) { return true; },
          .locate = zarr::locate,
          .datasets = zarr::datasets,
          .make_container = zarr::make_container};
}

}  // namespace flowrun
