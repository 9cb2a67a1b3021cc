#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/range.hpp"

namespace flowrun {

// clang-format off
enum class DType : std::uint8_t {
  boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
  float16, bfloat16, float32, float64, complex64, complex128,
  cint8, cint16, cuint8, uint1, uint2, uint4, int4,
};
// clang-format on

enum class Kind : std::uint8_t { boolean, signed_int, unsigned_int, real, complex };

struct DTypeInfo {
  std::string_view name;
  Kind kind;
  int bits;       // of a whole element, both parts of a complex one included
  DType widened;  // what a stored-only type becomes when read; otherwise the type itself
};

const DTypeInfo& info(DType dtype);
std::vector<std::string> dtype_names();
DType dtype_named(std::string_view name);
DType dtype_of(Kind kind, int bits);

inline std::string_view name_of(DType dtype) { return info(dtype).name; }
inline bool is_complex(DType dtype) { return info(dtype).kind == Kind::complex; }
inline bool is_inexact(DType dtype) { return info(dtype).kind >= Kind::real; }
inline bool is_stored_only(DType dtype) { return info(dtype).widened != dtype; }
inline int parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }
inline int64_t bytes_of(DType dtype, int64_t count) {
  return ceil_div(count * info(dtype).bits, 8);
}
inline int64_t per_byte(DType dtype) { return std::max(1, 8 / info(dtype).bits); }

}  // namespace flowrun
