#include "runtime/io/formats/zarr/read.hpp"

namespace flowrun {

Format zarr_format() {
  return {.name = "zarr",
          .extensions = {".zarr"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = zarr::locate,
          .datasets = zarr::datasets};
}

}  // namespace flowrun
