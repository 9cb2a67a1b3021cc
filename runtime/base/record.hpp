#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/dtype.hpp"

namespace flowrun {

// One field of a record, and where its bytes lie if they are stored as a structure.
struct RecordField {
  std::string name;
  DType dtype;
  int64_t offset = 0;
  bool swapped = false;
  // It is the least or greatest of some 64-bit integers, in the record of `stats`.
  bool is_extreme = false;

  bool operator==(const RecordField&) const = default;
};

// Such a record is one row of 8-byte numbers. Its values, not its types, decide whether float64
// holds it, so that it stays a plain array for all integers but the very large.
bool has_extremes(std::span<const RecordField> fields);

// Rewrites that row as float64, with NaN for the extremes of nothing. If that would round a field,
// it changes nothing and returns the field's name.
std::optional<std::string> turn_into_floats(std::span<const RecordField> fields, void* row);

}  // namespace flowrun
