// HDF5. A result of one contiguous dataset has that last in its file, so all that the library
// writes is a header, and the data takes the same path as raw data. For others, see
// chunk_writer.cpp.
#include <sys/mman.h>

#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/chunk_writer.hpp"
#include "runtime/io/formats/hdf5/read.hpp"
#include "runtime/io/formats/hdf5/replacing.hpp"

namespace flowrun {
namespace hdf5 {
namespace {

std::string full_name(const std::string& dataset) {
  return std::filesystem::path{"/" + (dataset.empty() ? "data" : dataset)}.lexically_normal();
}

// Makes the file, with a hole for the data. Returns where that starts, unless it is empty.
std::optional<int64_t> create(const std::string& path, const ArrayInfo& array, const Shape& shape,
                              int64_t alignment) {
  constexpr unsigned kTruncate = 2;
  const Lock held = lock();
  const Id access = properties("FILE_ACCESS");
  checked(FLOWRUN_H5(Pset_fapl_stdio)(access));  // the default driver wants a file with a name
  checked(FLOWRUN_H5(Pset_alignment)(access, 1, alignment));
  checked(FLOWRUN_H5(Pset_small_data_block_size)(access, 0));
  const Id file{FLOWRUN_H5(Fcreate)(path.c_str(), kTruncate, H5P_DEFAULT, access)};
  const Id links = properties("LINK_CREATE");
  checked(FLOWRUN_H5(Pset_create_intermediate_group)(links, 1));
  const Id creation = properties("DATASET_CREATE");
  checked(FLOWRUN_H5(Pset_fill_time)(creation, H5D_FILL_TIME_NEVER));
  checked(FLOWRUN_H5(Pset_obj_track_times)(creation, false));
  const Id type = type_of(array.dtype);
  const Id space = space_of(shape);
  const Id dataset{FLOWRUN_H5(Dcreate2)(file, full_name(array.dataset).c_str(), type, space, links,
                                        creation, H5P_DEFAULT)};
  const Attributes attributes = attributes_for(array, full_name(array.dataset));
  add_attributes(file, attributes.of_file);
  add_attributes(dataset, attributes.of_dataset);
  if (elements(shape) == 0) return std::nullopt;

  // Writing one element places the data, after everything else.
  const std::array<hsize_t, H5S_MAX_RANK> zeros{};
  if (!shape.empty()) checked(FLOWRUN_H5(Sselect_elements)(space, H5S_SELECT_SET, 1, zeros.data()));
  checked(FLOWRUN_H5(Dwrite)(dataset, type, space_of({}), space, H5P_DEFAULT, zeros.data()));
  return static_cast<int64_t>(FLOWRUN_H5(Dget_offset)(dataset));
}

std::string header_bytes(const ArrayInfo& array, int64_t frames, int64_t alignment) {
  const File sparse{memfd_create("hdf5", MFD_CLOEXEC), "an HDF5 header"};
  if (!sparse) sparse.fail("create", errno);
  const Shape shape = array.shape(frames);
  const int64_t size = create(sparse.link(), array, shape, alignment).value_or(0);
  if (size > 0 && sparse.size() != size + bytes_of(array.dtype, elements(shape)))
    throw IoError{"HDF5 couldn't lay out a file of this size"};
  return bytes_from_start(sparse)(size > 0 ? size : sparse.size());
}

Content content_of(const ArrayInfo& array) {
  Content content{{full_name(array.dataset)}};
  for (const auto& entry : attributes_for(array, full_name(array.dataset)).of_file)
    content.root_attributes.insert(entry.first);
  return content;
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  require_length(file, array);
  if (!file.replaces().empty()) refuse_to_lose_content(file.name(), content_of(array));
  const auto header = [=](int64_t frames, int64_t alignment) {
    const size_t size = header_bytes(array, 1, alignment).size();
    std::string bytes = header_bytes(array, frames, alignment);
    if (frames > 0 && bytes.size() != size) throw IoError{"HDF5's header changed with the length"};
    bytes.resize(size);
    return bytes;
  };
  return std::make_shared<BinarySink>(std::move(file), array, mode, header);
}

DType written_as(DType dtype) {
  if (dtype != DType::bfloat16 && dtype != DType::cuint8 && per_byte(dtype) == 1) return dtype;
  throw InputError{fmt::format("an HDF5 file can't hold {}; set another dtype", name_of(dtype))};
}

}  // namespace
}  // namespace hdf5

Format hdf5_format() {
  return {.name = "hdf5",
          .extensions = {".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".nwb", ".mat"},
          .read_header = nullptr,
          .written_as = hdf5::written_as,
          .make_sink = hdf5::make_sink,
          .keeps = [](const std::string&) { return true; },
          .locate = hdf5::locate,
          .datasets = hdf5::datasets,
          .make_container = hdf5::make_container};
}

}  // namespace flowrun
