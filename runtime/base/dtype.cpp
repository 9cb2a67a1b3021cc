#include "runtime/base/dtype.hpp"

#include <fmt/format.h>

#include <array>
#include <flowrun/errors.hpp>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using enum DType;

constexpr std::array<DTypeInfo, 22> kTypes{{
    {"bool", Kind::boolean, 8, boolean},
    {"int8", Kind::signed_int, 8, int8},
    {"int16", Kind::signed_int, 16, int16},
    {"int32", Kind::signed_int, 32, int32},
    {"int64", Kind::signed_int, 64, int64},
    {"uint8", Kind::unsigned_int, 8, uint8},
    {"uint16", Kind::unsigned_int, 16, uint16},
    {"uint32", Kind::unsigned_int, 32, uint32},
    {"uint64", Kind::unsigned_int, 64, uint64},
    {"float16", Kind::real, 16, float16},
    {"bfloat16", Kind::real, 16, bfloat16},
    {"float32", Kind::real, 32, float32},
    {"float64", Kind::real, 64, float64},
    {"complex64", Kind::complex, 64, complex64},
    {"complex128", Kind::complex, 128, complex128},
    {"cint8", Kind::complex, 16, complex64},
    {"cint16", Kind::complex, 32, complex64},
    {"cuint8", Kind::complex, 16, complex64},
    {"uint1", Kind::unsigned_int, 1, uint8},
    {"uint2", Kind::unsigned_int, 2, uint8},
    {"uint4", Kind::unsigned_int, 4, uint8},
    {"int4", Kind::signed_int, 4, int8},
}};

}  // namespace

const DTypeInfo& info(DType dtype) { return kTypes[static_cast<size_t>(dtype)]; }

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  names.reserve(kTypes.size());
  for (const DTypeInfo& type : kTypes) names.emplace_back(type.name);
  return names;
}

DType dtype_named(std::string_view name) {
  for (size_t k = 0; k < kTypes.size(); ++k) {
    if (kTypes[k].name == name) return static_cast<DType>(k);
  }
  throw InputError{fmt::format("there is no dtype '{}'{}", name, suggest(name, dtype_names()))};
}

DType dtype_of(Kind kind, int bits) {
  for (size_t k = 0; k < kTypes.size(); ++k) {
    const auto dtype = static_cast<DType>(k);
    if (kTypes[k].kind == kind && kTypes[k].bits == bits && !is_stored_only(dtype)) return dtype;
  }
  throw InputError{fmt::format("there is no dtype of that kind with {} bits", bits)};
}

}  // namespace flowrun
