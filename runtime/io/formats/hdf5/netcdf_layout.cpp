#include "runtime/io/formats/hdf5/netcdf_layout.hpp"

#include "runtime/io/formats/hdf5/attributes.hpp"

namespace flowrun::hdf5 {
namespace {

// An axis of a variable.
struct Use {
  hobj_ref_t dataset;
  int dimension;
};

void add_attribute(const Id& object, const std::string& name, const Id& type, const Shape& shape,
                   const void* data, std::optional<hid_t> type_in_memory = {}) {
  const Id attribute{
      FLOWRUN_H5(Acreate2)(object, name.c_str(), type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT)};
  checked(FLOWRUN_H5(Awrite)(attribute, type_in_memory.value_or(type), data));
}

// Text of a fixed length is netCDF's `char`, which more programs know than its `string`.
void add_text(const Id& object, const std::string& name, const std::string& text,
              bool with_zero = false) {
  const Id type{FLOWRUN_H5(Tcopy)(predefined("T_C_S1"))};
  checked(FLOWRUN_H5(Tset_size)(type, text.size() + (with_zero || text.empty() ? 1 : 0)));
  add_attribute(object, name, type, {}, text.c_str());
}

hobj_ref_t reference_to(const Id& object) {
  hobj_ref_t reference{};
  checked(FLOWRUN_H5(Rcreate)(&reference, object, ".", H5R_OBJECT, -1));
  return reference;
}

// With no coordinate, it has no values either.
Id create_scale(const Id& file, const SharedAxes::Axis& axis) {
  const Id type = type_of(axis.coordinate ? axis.coordinate->dtype : DType::float32);
  Id scale{FLOWRUN_H5(Dcreate2)(file, axis.path().c_str(), type, space_of({axis.length}),
                                H5P_DEFAULT, ordered_creation("DATASET_CREATE"), H5P_DEFAULT)};
  if (!axis.coordinate) return scale;
  checked(FLOWRUN_H5(Dwrite)(scale, type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                             stored_values(*axis.coordinate).data()));
  add_netcdf_attributes(scale, axis.coordinate->attributes);
  return scale;
}

void mark_as_scale(const Id& scale, const SharedAxes::Axis& axis, int number,
                   const std::vector<Use>& uses) {
  add_text(scale, "CLASS", "DIMENSION_SCALE", true);
  add_text(
      scale, "NAME",
      axis.coordinate || axis.array
          ? axis.name
          : fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", axis.length),
      true);
  add_attribute(scale, "_Netcdf4Dimid", type_of(DType::int32), {}, &number);
  if (uses.empty()) return;
  const Id use{FLOWRUN_H5(Tcreate)(H5T_COMPOUND, sizeof(Use))};
  checked(FLOWRUN_H5(Tinsert)(use, "dataset", offsetof(Use, dataset), predefined("T_STD_REF_OBJ")));
  checked(FLOWRUN_H5(Tinsert)(use, "dimension", offsetof(Use, dimension), type_of(DType::int32)));
  add_attribute(scale, "REFERENCE_LIST", use, {std::ssize(uses)}, uses.data());
}

}  // namespace

Id ordered_creation(const std::string& kind) {
  constexpr unsigned kOrdered = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  Id creation = properties(kind);
  checked(FLOWRUN_H5(Pset_obj_track_times)(creation, false));
  checked(FLOWRUN_H5(Pset_attr_creation_order)(creation, kOrdered));
  if (kind != "DATASET_CREATE") checked(FLOWRUN_H5(Pset_link_creation_order)(creation, kOrdered));
  return creation;
}

void add_netcdf_attributes(const Id& variable, const MetaEntries& entries) {
  static const std::set<std::string> kReserved{
      "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"};
  for (const auto& [name, value] : entries) {
    if (kReserved.contains(name)) continue;
    const std::string* text = std::get_if<std::string>(&value);
    if (name == "_FillValue" && text == nullptr) {  // which must have the variable's type
      const int64_t* whole = std::get_if<int64_t>(&value);
      add_attribute(variable, name, Id{FLOWRUN_H5(Dget_type)(variable)}, {1},
                    std::visit([](const auto& number) -> const void* { return &number; }, value),
                    type_of(whole != nullptr ? DType::int64 : DType::float64));
    } else if (text != nullptr && name != "_FillValue" && name != "missing_value") {
      add_text(variable, name, *text);
    } else {
      add_attributes(variable, {{name, value}});
    }
  }
}

void add_dimensions(const Id& file, const std::deque<OutputArray>& arrays,
                    std::span<const Id> variables) {
  const SharedAxes shared{arrays};
  std::vector<std::vector<Use>> uses(shared.axes.size());
  std::vector<size_t> users;
  for (size_t a = 0; a < arrays.size(); ++a) {
    const std::vector<size_t>& axes = shared.of_array[a];
    if (axes.empty() || shared.axes[axes[0]].array == a) continue;
    users.push_back(a);
    for (int k = 0; k < std::ssize(axes); ++k) {
      Use& use = uses[axes[k]].emplace_back();  // which clears its padding too
      use.dataset = reference_to(variables[a]);
      use.dimension = k;
    }
  }
  std::vector<hobj_ref_t> scales;
  for (int k = 0; k < std::ssize(shared.axes); ++k) {
    const SharedAxes::Axis& axis = shared.axes[k];
    const Id scale = axis.array ? Id{FLOWRUN_H5(Oopen)(variables[*axis.array], ".", H5P_DEFAULT)}
                                : create_scale(file, axis);
    mark_as_scale(scale, axis, k, uses[k]);
    scales.push_back(reference_to(scale));
  }
  for (const size_t a : users) {
    std::vector<hvl_t> lists;
    for (const size_t k : shared.of_array[a]) lists.push_back({1, &scales[k]});
    add_attribute(variables[a], "DIMENSION_LIST",
                  Id{FLOWRUN_H5(Tvlen_create)(predefined("T_STD_REF_OBJ"))}, {std::ssize(lists)},
                  lists.data());
  }
}

}  // namespace flowrun::hdf5
