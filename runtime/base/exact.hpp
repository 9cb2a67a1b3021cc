#pragma once

#include <cmath>

#include "runtime/base/dtype.hpp"

namespace flowrun {

inline bool is_integer(DType dtype) {
  return info(dtype).kind == Kind::signed_int || info(dtype).kind == Kind::unsigned_int;
}

inline bool integer_holds(DType integer, long double value) {
  const long double count = std::ldexp(1.0L, info(integer).bits);
  const long double least = info(integer).kind == Kind::signed_int ? -count / 2 : 0;
  return value == std::floor(value) && value >= least && value < least + count;
}

}  // namespace flowrun
