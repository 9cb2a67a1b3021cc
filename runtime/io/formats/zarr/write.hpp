#pragma once

#include "runtime/io/formats/container.hpp"

namespace flowrun::zarr {

DType written_as(DType dtype);
std::shared_ptr<Container> make_container(const std::string& path);

}  // namespace flowrun::zarr
