#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {
namespace {

Id copy_of(const std::string& name) { return Id{FLOWRUN_H5(Tcopy)(predefined(name))}; }

}  // namespace

const Library& library() {
  static const Library kLibrary{kHdf5};
  return kLibrary;
}

Lock lock() {
  static std::recursive_mutex mutex;
  Lock held{mutex};
  FLOWRUN_H5(Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);  // each thread would print its errors
  return held;
}

hid_t predefined(const std::string& name) {
  checked(FLOWRUN_H5(open)());
  return *library().symbol<const hid_t*>("H5" + name + "_g");
}

void fail() {
  std::string cause;
  const H5E_walk2_t keep_first = [](unsigned, const H5E_error2_t* error, void* kept) {
    auto& text = *static_cast<std::string*>(kept);
    // A search for a filter's plugin says less than what asked for it.
    if (text.empty() && !std::string_view{error->func_name}.starts_with("H5PL")) text = error->desc;
    return 0;
  };
  FLOWRUN_H5(Ewalk2)(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  throw InputError{"HDF5 says: " + cause};
}

Id::~Id() {
  if (id_ < 0) return;
  const Lock held = lock();
  FLOWRUN_H5(Idec_ref)(id_);
}

Id properties(const std::string& kind) {
  return Id{FLOWRUN_H5(Pcreate)(predefined("P_CLS_" + kind + "_ID"))};
}

Id space_of(const Shape& shape) {
  const std::vector<hsize_t> sizes{shape.begin(), shape.end()};
  return Id{FLOWRUN_H5(Screate_simple)(static_cast<int>(sizes.size()), sizes.data(), nullptr)};
}

Shape shape_of(const Id& space) {
  if (FLOWRUN_H5(Sget_simple_extent_type)(space) == H5S_NULL) return {0};
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  Shape shape(checked(FLOWRUN_H5(Sget_simple_extent_dims)(space, sizes.data(), nullptr)));
  for (size_t k = 0; k < shape.size(); ++k)
    shape[k] = std::min<hsize_t>(sizes[k], 2 * kMaxElements);
  return shape;
}

Id type_of(DType dtype, bool swapped) {
  const DTypeInfo& type = info(dtype);
  const char* order = swapped ? "BE" : "LE";
  if (is_complex(dtype)) {
    const Id part =
        type_of(dtype_of(is_stored_only(dtype) ? Kind::signed_int : Kind::real, type.bits / 2));
    Id pair{FLOWRUN_H5(Tcreate)(H5T_COMPOUND, type.bits / 8)};
    checked(FLOWRUN_H5(Tinsert)(pair, "r", 0, part));
    checked(FLOWRUN_H5(Tinsert)(pair, "i", type.bits / 16, part));
    return pair;
  }
  if (dtype == DType::boolean) {
    Id truth{FLOWRUN_H5(Tenum_create)(predefined("T_STD_I8LE"))};
    for (const i8 value : {0, 1})
      checked(FLOWRUN_H5(Tenum_insert)(truth, value == 0 ? "FALSE" : "TRUE", &value));
    return truth;
  }
  if (dtype == DType::float16) {
    Id half = type_of(DType::float32, swapped);
    checked(FLOWRUN_H5(Tset_fields)(half, 15, 10, 5, 0, 10));
    checked(FLOWRUN_H5(Tset_size)(half, 2));
    checked(FLOWRUN_H5(Tset_ebias)(half, 15));
    return half;
  }
  const char* family = type.kind == Kind::real         ? "IEEE_F"
                       : type.kind == Kind::signed_int ? "STD_I"
                                                       : "STD_U";
  return copy_of(fmt::format("T_{}{}{}", family, type.bits, order));
}

}  // namespace flowrun::hdf5
