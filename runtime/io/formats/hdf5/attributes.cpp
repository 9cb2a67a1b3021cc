#include "runtime/io/formats/hdf5/attributes.hpp"

#include <cmath>

#include "runtime/io/formats/attributes.hpp"
#include "runtime/io/formats/hdf5/dimensions.hpp"

namespace flowrun::hdf5 {
namespace {

struct OpenAttribute {
  OpenAttribute(const Id& object, const std::string& name)
      : id{FLOWRUN_H5(Aopen)(object, name.c_str(), H5P_DEFAULT)} {}

  bool is_number() const { return kind == H5T_INTEGER || kind == H5T_FLOAT; }

  std::vector<long double> numbers() const {
    std::vector<long double> all(is_number() || kind == H5T_ENUM ? count : 0);
    if (!all.empty()) checked(FLOWRUN_H5(Aread)(id, predefined("T_NATIVE_LDOUBLE"), all.data()));
    return all;
  }

  std::optional<std::string> text() const {
    if (kind != H5T_STRING || count != 1) return std::nullopt;
    if (FLOWRUN_H5(Tis_variable_str)(type) > 0) {
      char* start = nullptr;
      checked(FLOWRUN_H5(Aread)(id, type, static_cast<void*>(&start)));
      const std::shared_ptr<char> owned{start, FLOWRUN_H5(free_memory)};
      return owned ? owned.get() : "";
    }
    std::string bytes(FLOWRUN_H5(Tget_size)(type), '\0');
    checked(FLOWRUN_H5(Aread)(id, type, bytes.data()));
    return bytes.substr(0, bytes.find('\0'));
  }

  Attribute value() const {
    return {text(), numbers(), kind != H5T_FLOAT,
            kind == H5T_FLOAT && FLOWRUN_H5(Tget_size)(type) == sizeof(float)};
  }

  Id id;
  Id type{FLOWRUN_H5(Aget_type)(id)};
  H5T_class_t kind = FLOWRUN_H5(Tget_class)(type);
  int64_t count = checked(FLOWRUN_H5(Sget_simple_extent_npoints)(Id{FLOWRUN_H5(Aget_space)(id)}));
};

std::string text_of(const Id& object, const char* name) {
  if (FLOWRUN_H5(Aexists)(object, name) <= 0) return "";
  return OpenAttribute{object, name}.text().value_or("");
}

AttributeMap attributes_of(const Id& object) {
  AttributeMap attributes;
  for (const std::string& name : attribute_names(object)) {
    const OpenAttribute attribute{object, name};
    if (is_cf_attribute(name) || (attribute.count == 1 && attribute.kind != H5T_ENUM))
      attributes[name] = attribute.value();
  }
  return attributes;
}

// They take the type that holds them.
void add_marks(const Id& object, const std::string& name, const std::vector<long double>& marks) {
  const auto add = [&]<class T>(T, DType dtype) {
    const std::vector<T> own{marks.begin(), marks.end()};
    const Id type = type_of(dtype);
    const Id space = space_of({std::ssize(own)});
    const Id attribute{
        FLOWRUN_H5(Acreate2)(object, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT)};
    checked(FLOWRUN_H5(Awrite)(attribute, type, own.data()));
  };
  const auto are_whole_within = [&](long double least, long double most) {
    return std::ranges::all_of(
        marks, [&](long double x) { return x == std::floor(x) && x >= least && x <= most; });
  };
  if (are_whole_within(INT64_MIN, INT64_MAX)) return add(int64_t{}, DType::int64);
  if (are_whole_within(0, UINT64_MAX)) return add(uint64_t{}, DType::uint64);
  add(double{}, DType::float64);
}

// A sky position is hhmmss.s and ddmmss.s to SIGPROC and to flowrun, but decimal hours and degrees
// in a file of blimpy's class.
constexpr const char* kBlimpyClass = "FILTERBANK";
constexpr std::pair<const char*, double> kAngles[]{{"src_raj", 24}, {"src_dej", 90}};

double to_sexagesimal(double angle) {
  constexpr int64_t kPerSecond = 100'000'000;
  const int64_t ticks = std::llround(std::abs(angle) * 3600 * kPerSecond);
  const int64_t minutes = ticks / (60 * kPerSecond);
  const int64_t digits = (minutes / 60 * 10000 + minutes % 60 * 100) * kPerSecond;
  return std::copysign(static_cast<double>(digits + ticks % (60 * kPerSecond)) / kPerSecond, angle);
}

double to_decimal(double digits) {
  return std::trunc(digits / 10000) +
         (60 * std::trunc(std::fmod(digits, 10000) / 100) + std::fmod(digits, 100)) / 3600;
}

void add_attribute(const Id& object, const std::string& name, const MetaValue& value) {
  const auto add = [&](const Id& type, const void* data) {
    const Id attribute{
        FLOWRUN_H5(Acreate2)(object, name.c_str(), type, space_of({}), H5P_DEFAULT, H5P_DEFAULT)};
    checked(FLOWRUN_H5(Awrite)(attribute, type, data));
  };
  if (const int64_t* whole = std::get_if<int64_t>(&value)) return add(type_of(DType::int64), whole);
  if (const double* real = std::get_if<double>(&value)) return add(type_of(DType::float64), real);
  if (const auto marks = numbers_spelt(name, std::get<std::string>(value));
      is_mark(name) && !marks.empty())
    return add_marks(object, name, marks);
  const Id type{FLOWRUN_H5(Tcopy)(predefined("T_C_S1"))};
  checked(FLOWRUN_H5(Tset_size)(type, H5T_VARIABLE));
  checked(FLOWRUN_H5(Tset_cset)(type, H5T_CSET_UTF8));
  const char* text = std::get<std::string>(value).c_str();
  add(type, &text);
}

}  // namespace

std::vector<std::string> attribute_names(const Id& object) {
  std::vector<std::string> names;
  const H5A_operator2_t add = [](hid_t, const char* name, const H5A_info_t*, void* all) {
    static_cast<std::vector<std::string>*>(all)->emplace_back(name);
    return 0;
  };
  checked(FLOWRUN_H5(Aiterate2)(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  return names;
}

MetaEntries entries_of(const Id& dataset) {
  MetaEntries entries = flowrun::entries_of(attributes_of(dataset));
  // These tie it to other datasets of its file, which a copy won't have.
  for (const char* name : {"_Netcdf4Dimid", "_Netcdf4Coordinates", "DIMENSION_LABELS"})
    entries.erase(name);
  if (is_dimension_scale(dataset)) {
    entries.erase("CLASS");
    entries.erase("NAME");
  }
  return entries;
}

Metadata metadata_of(const Id& file, const Id& dataset, const Shape& shape, size_t rank) {
  Metadata meta = flowrun::metadata_of(entries_of(dataset), dimensions_of(dataset, shape), rank);
  MetaEntries& facts = meta.facts;
  // As gravitational-wave observatories write it.
  if (facts.contains("Xspacing") && text_of(dataset, "Xunits") == "second")
    meta.adopt("tsamp", facts.at("Xspacing"), rank);
  for (const auto& [name, most] : kAngles) {
    if (!facts.contains(name) || text_of(file, "CLASS") != kBlimpyClass) continue;
    const double angle = *number_in(facts.extract(name).mapped());
    if (std::abs(angle) <= most) facts[name] = to_sexagesimal(angle);
  }
  return meta;
}

CfAttributes cf_attributes_of(const Id& dataset) {
  return flowrun::cf_attributes_of(attributes_of(dataset));
}

bool is_dimension_scale(const Id& object) {
  return FLOWRUN_H5(Iget_type)(object) == H5I_DATASET &&
         text_of(object, "CLASS") == "DIMENSION_SCALE";
}

bool is_bare_dimension(const Id& dataset) {
  return text_of(dataset, "NAME").starts_with("This is a netCDF dimension but not a netCDF");
}

// blimpy opens only a file of its class whose `data` has three axes. Any such result with channels
// and a position is written as it expects.
Attributes attributes_for(const ArrayInfo& array, const std::string& dataset) {
  MetaEntries entries = array.meta.entries();
  if (dataset != "/data" || !array.has_stream_axis || array.frame.size() != 2 ||
      !entries.contains("fch1") || !(entries.contains("src_raj") || entries.contains("src_dej")))
    return {{}, entries};
  for (const auto& [name, most] : kAngles) {
    if (entries.contains(name)) entries[name] = to_decimal(*number_in(entries[name]));
  }
  entries["nifs"] = array.frame[0];
  entries["nchans"] = array.frame[1];
  entries["nbits"] = int64_t{info(array.dtype).bits};
  return {{{"CLASS", kBlimpyClass}, {"VERSION", "1.0"}}, entries};
}

void add_attributes(const Id& object, const MetaEntries& entries) {
  for (const auto& [name, value] : entries) add_attribute(object, name, value);
}

}  // namespace flowrun::hdf5
