#include "runtime/io/formats/hdf5/element.hpp"

#include <bit>

#include "runtime/base/text.hpp"

namespace flowrun::hdf5 {
namespace {

bool equal(const Id& a, const Id& b) { return FLOWRUN_H5(Tequal)(a, b) > 0; }
int bits_of(const Id& type) {
  return 8 * static_cast<int>(std::min<size_t>(FLOWRUN_H5(Tget_size)(type), 64));
}
bool is_big_endian(const Id& type) { return FLOWRUN_H5(Tget_order)(type) == H5T_ORDER_BE; }

std::string member_name(const Id& type, unsigned member) {
  const std::shared_ptr<char> name{FLOWRUN_H5(Tget_member_name)(type, member),
                                   FLOWRUN_H5(free_memory)};
  return name ? name.get() : "";
}

// Of a type with just these two members, in any case, the number of the first.
std::optional<unsigned> first_of_pair(const Id& type, std::string_view first,
                                      std::string_view second) {
  if (FLOWRUN_H5(Tget_nmembers)(type) != 2) return std::nullopt;
  for (const unsigned k : {0, 1}) {
    if (lower_case(member_name(type, k)) == first && lower_case(member_name(type, 1 - k)) == second)
      return k;
  }
  return std::nullopt;
}

// The library converts a bit field only to another.
Element integer_of(const Id& type, bool is_bit_field) {
  if (FLOWRUN_H5(Tget_precision)(type) > 64) throw InputError{"its integers have over 64 bits"};
  const int bits = std::min<int>(std::bit_ceil<unsigned>(bits_of(type)), 64);
  const bool is_signed = !is_bit_field && FLOWRUN_H5(Tget_sign)(type) != H5T_SGN_NONE;
  const DType dtype = dtype_of(is_signed ? Kind::signed_int : Kind::unsigned_int, bits);
  const auto standard = [&](bool swapped) {
    if (!is_bit_field) return type_of(dtype, swapped);
    return Id{
        FLOWRUN_H5(Tcopy)(predefined(fmt::format("T_STD_B{}{}", bits, swapped ? "BE" : "LE")))};
  };
  const bool is_plain = equal(type, standard(is_big_endian(type)));
  return {dtype, is_plain && bits > 8 && is_big_endian(type), is_plain, standard(false)};
}

Element float_of(const Id& type) {
  for (const DType dtype : {DType::float32, DType::float64, DType::float16}) {
    if (equal(type, type_of(dtype, is_big_endian(type))))
      return {dtype, is_big_endian(type), true, type_of(dtype)};
  }
  size_t exponent = 0;
  size_t mantissa = 0;
  checked(FLOWRUN_H5(Tget_fields)(type, nullptr, nullptr, &exponent, nullptr, &mantissa));
  const size_t bias = FLOWRUN_H5(Tget_ebias)(type);
  const bool fits =
      mantissa <= 23 && exponent <= 8 && bias <= 127 && (1U << exponent) <= bias + 129;
  const DType dtype = fits ? DType::float32 : DType::float64;
  return {dtype, false, false, type_of(dtype)};
}

// The library converts one enum to another by the members' names.
Element enum_of(const Id& type) {
  Id truth = type_of(DType::boolean);
  const std::optional<unsigned> no = first_of_pair(type, "false", "true");
  if (!no || member_name(type, *no) != "FALSE" || member_name(type, 1 - *no) != "TRUE")
    return element_of(Id{FLOWRUN_H5(Tget_super)(type)});
  const bool is_plain = equal(type, truth);
  return {DType::boolean, false, is_plain, std::move(truth)};
}

Element complex_of(const Id& type, unsigned real_member) {
  const Id real{FLOWRUN_H5(Tget_member_type)(type, real_member)};
  const Id imaginary{FLOWRUN_H5(Tget_member_type)(type, 1 - real_member)};
  const Element part = element_of(real);
  const auto size = static_cast<size_t>(part.bytes());
  if (!equal(real, imaginary) || !part.shape.empty() || is_complex(part.dtype) ||
      (!is_inexact(part.dtype) && size > 4))
    throw InputError{"its complex type is not one that flowrun reads"};
  const bool is_single = size <= 2 || part.dtype == DType::float32;
  const DType floats = is_single ? DType::complex64 : DType::complex128;
  const size_t half = is_single ? 4 : 8;
  const Id each = type_of(is_single ? DType::float32 : DType::float64);
  Id converted{FLOWRUN_H5(Tcreate)(H5T_COMPOUND, 2 * half)};
  checked(FLOWRUN_H5(Tinsert)(converted, member_name(type, real_member).c_str(), 0, each));
  checked(FLOWRUN_H5(Tinsert)(converted, member_name(type, 1 - real_member).c_str(), half, each));

  const DType as_stored = part.dtype == DType::int8    ? DType::cint8
                          : part.dtype == DType::int16 ? DType::cint16
                                                       : floats;
  const bool is_plain = part.is_plain && FLOWRUN_H5(Tget_size)(type) == 2 * size &&
                        FLOWRUN_H5(Tget_member_offset)(type, real_member) == 0 &&
                        (as_stored != floats || (is_inexact(part.dtype) && size == half));
  return {is_plain ? as_stored : floats, is_plain && part.swapped, is_plain, std::move(converted)};
}

Element array_of(const Id& type) {
  const Element base = element_of(Id{FLOWRUN_H5(Tget_super)(type)});
  std::vector<hsize_t> sizes(H5S_MAX_RANK);
  sizes.resize(checked(FLOWRUN_H5(Tget_array_dims2)(type, sizes.data())));
  return {base.dtype, base.swapped, base.is_plain,
          Id{FLOWRUN_H5(Tarray_create2)(base.converted, sizes.size(), sizes.data())},
          concat({sizes.begin(), sizes.end()}, base.shape)};
}

}  // namespace

Element element_of(const Id& type) {
  const H5T_class_t kind = FLOWRUN_H5(Tget_class)(type);
  if (kind == H5T_FLOAT) return float_of(type);
  if (kind == H5T_INTEGER || kind == H5T_BITFIELD) return integer_of(type, kind == H5T_BITFIELD);
  if (kind == H5T_ENUM) return enum_of(type);
  if (kind == H5T_ARRAY) return array_of(type);
  for (const auto& [re, im] : {std::pair{"r", "i"}, {"re", "im"}, {"real", "imag"}}) {
    const auto real = kind == H5T_COMPOUND ? first_of_pair(type, re, im) : std::nullopt;
    if (real) return complex_of(type, *real);
  }
  throw InputError{"it holds text, records or the like, and flowrun reads only numbers"};
}

}  // namespace flowrun::hdf5
