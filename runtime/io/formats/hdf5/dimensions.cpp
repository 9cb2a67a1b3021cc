#include "runtime/io/formats/hdf5/dimensions.hpp"

#include "runtime/io/coordinates.hpp"
#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/element.hpp"
#include "runtime/io/formats/hdf5/filters.hpp"

namespace flowrun::hdf5 {
namespace {

Shape extent_of(const Id& dataset) { return shape_of(Id{FLOWRUN_H5(Dget_space)(dataset)}); }

std::string last_name_of(const Id& object) {
  std::string path(checked(FLOWRUN_H5(Iget_name)(object, nullptr, 0)), '\0');
  checked(FLOWRUN_H5(Iget_name)(object, path.data(), path.size() + 1));
  return path.substr(path.rfind('/') + 1);
}

// Passes each axis's entry of an attribute of variable-length items to `use`.
template <class Entry, class Use>
void for_each_axis(const Id& dataset, const char* name, const Id& type, size_t rank, Use use) {
  if (FLOWRUN_H5(Aexists)(dataset, name) <= 0) return;
  const Id attribute{FLOWRUN_H5(Aopen)(dataset, name, H5P_DEFAULT)};
  const Id space{FLOWRUN_H5(Aget_space)(attribute)};
  std::vector<Entry> entries(rank);
  // A program that copies attributes blindly leaves ones that mean nothing.
  if (shape_of(space) != Shape{std::ssize(entries)} ||
      FLOWRUN_H5(Aread)(attribute, type, static_cast<void*>(entries.data())) < 0)
    return;
  const std::shared_ptr<void> owned{static_cast<void*>(entries.data()), [&](void* all) {
                                      FLOWRUN_H5(Dvlen_reclaim)(type, space, H5P_DEFAULT, all);
                                    }};
  for (size_t axis = 0; axis < rank; ++axis) use(axis, entries[axis]);
}

// Other files are opened only for a job's own data, which is watched for changes.
bool lies_in_its_file(const Id& dataset) {
  const Id creation{FLOWRUN_H5(Dget_create_plist)(dataset)};
  return FLOWRUN_H5(Pget_layout)(creation) != H5D_VIRTUAL &&
         FLOWRUN_H5(Pget_external_count)(creation) == 0;
}

Dimension dimension_of(const Id& scale, int64_t size) {
  const std::string name = last_name_of(scale);
  const Id type{FLOWRUN_H5(Dget_type)(scale)};
  const H5T_class_t kind = FLOWRUN_H5(Tget_class)(type);
  if (is_bare_dimension(scale) || (kind != H5T_INTEGER && kind != H5T_FLOAT) ||
      !lies_in_its_file(scale))
    return {name};
  const DType dtype = element_of(type).dtype;
  const Shape shape = extent_of(scale);
  if (!can_label(dtype, shape, size)) return {name};
  std::vector<u8> bytes(bytes_of(dtype, shape[0]));
  register_filters();
  checked(FLOWRUN_H5(Dread)(scale, type_of(dtype), H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  bytes.resize(bytes_of(dtype, size));
  return labelled_dimension(name, {dtype, false, cf_attributes_of(scale)}, std::move(bytes),
                            entries_of(scale));
}

// Passes the first scale of each axis that has one to `use`.
template <class Use>
void for_each_scale(const Id& dataset, size_t rank, Use use) {
  const Id references{FLOWRUN_H5(Tvlen_create)(predefined("T_STD_REF_OBJ"))};
  for_each_axis<hvl_t>(
      dataset, "DIMENSION_LIST", references, rank, [&](size_t axis, const hvl_t& scales) {
        const hid_t found =
            scales.len == 0 ? -1
                            : FLOWRUN_H5(Rdereference2)(dataset, H5P_DEFAULT, H5R_OBJECT, scales.p);
        if (found < 0) return;
        const Id scale{found};
        if (is_dimension_scale(scale)) use(axis, scale);
      });
}

int64_t longest_variable_on(const Id& scale) {
  struct User {
    hobj_ref_t dataset;
    int axis;
  };
  const auto length = [](const Id& variable, size_t axis) {
    const Shape shape = extent_of(variable);
    return axis < shape.size() ? shape[axis] : 0;
  };
  int64_t longest = is_bare_dimension(scale) ? 0 : length(scale, 0);
  if (FLOWRUN_H5(Aexists)(scale, "REFERENCE_LIST") <= 0) return longest;
  const Id list{FLOWRUN_H5(Aopen)(scale, "REFERENCE_LIST", H5P_DEFAULT)};
  const Id type{FLOWRUN_H5(Tcreate)(H5T_COMPOUND, sizeof(User))};
  checked(FLOWRUN_H5(Tinsert)(type, "dataset", 0, predefined("T_STD_REF_OBJ")));
  checked(FLOWRUN_H5(Tinsert)(type, "dimension", offsetof(User, axis), type_of(DType::int32)));
  std::vector<User> users(elements(shape_of(Id{FLOWRUN_H5(Aget_space)(list)})));
  checked(FLOWRUN_H5(Aread)(list, type, users.data()));
  for (const User& user : users) {
    const hid_t found = FLOWRUN_H5(Rdereference2)(scale, H5P_DEFAULT, H5R_OBJECT, &user.dataset);
    if (found >= 0) longest = std::max(longest, length(Id{found}, user.axis));
  }
  return longest;
}

bool is_unlimited(const Id& scale) {
  std::array<hsize_t, H5S_MAX_RANK> most{};
  const Id space{FLOWRUN_H5(Dget_space)(scale)};
  checked(FLOWRUN_H5(Sget_simple_extent_dims)(space, nullptr, most.data()));
  return most[0] == H5S_UNLIMITED;
}

}  // namespace

Shape shape_as_variable(const Id& dataset) {
  Shape shape = extent_of(dataset);
  const auto extend = [&](size_t axis, const Id& scale) {
    if (is_unlimited(scale)) shape[axis] = std::max(shape[axis], longest_variable_on(scale));
  };
  if (!shape.empty() && is_dimension_scale(dataset)) extend(0, dataset);
  for_each_scale(dataset, shape.size(), extend);
  return shape;
}

std::vector<Dimension> dimensions_of(const Id& dataset, const Shape& shape) {
  std::vector<Dimension> dimensions(shape.size());
  if (shape.size() == 1 && is_dimension_scale(dataset)) return {{last_name_of(dataset)}};

  for_each_scale(dataset, shape.size(), [&](size_t axis, const Id& scale) {
    try {
      dimensions[axis] = dimension_of(scale, shape[axis]);
    } catch (const InputError&) {
      dimensions[axis] = {last_name_of(scale)};  // the data itself may be sound
    }
  });

  const Id text{FLOWRUN_H5(Tcopy)(predefined("T_C_S1"))};
  checked(FLOWRUN_H5(Tset_size)(text, H5T_VARIABLE));
  for_each_axis<char*>(dataset, "DIMENSION_LABELS", text, shape.size(),
                       [&](size_t axis, const char* label) {
                         if (label != nullptr && *label != '\0') dimensions[axis].name = label;
                       });
  return dimensions;
}

}  // namespace flowrun::hdf5
