// The `descr` of a .npy header, which is a Python literal.
#pragma once

#include "runtime/base/record.hpp"

namespace flowrun {

struct NpyType {
  DType dtype = DType::uint8;  // which it is for a structure
  bool swapped = false;
  std::vector<RecordField> fields{};
  int64_t record_bytes = 0;
  std::string_view text{};  // that it was read from
};

// Reads one from the start of `text`, which is otherwise Latin-1. Throws InputError.
NpyType parse_npy_type(std::string_view text, bool is_utf8);

std::string npy_type_text(DType dtype);
std::string npy_type_text(std::span<const RecordField> fields);

}  // namespace flowrun
