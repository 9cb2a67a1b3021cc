#include "runtime/base/record.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace flowrun {

bool has_extremes(std::span<const RecordField> fields) {
  return std::ranges::any_of(fields, &RecordField::is_extreme);
}

std::optional<std::string> turn_into_floats(std::span<const RecordField> fields, void* row) {
  std::vector<double> floats(fields.size());
  std::memcpy(floats.data(), row, floats.size() * sizeof(double));
  const bool is_empty = floats[0] == 0;  // the count
  for (size_t k = 0; k < fields.size(); ++k) {
    if (!fields[k].is_extreme) continue;
    const Int128 whole = fields[k].dtype == DType::int64
                             ? Int128{std::bit_cast<int64_t>(floats[k])}
                             : Int128{std::bit_cast<std::uint64_t>(floats[k])};
    if (static_cast<Int128>(static_cast<double>(whole)) != whole) return fields[k].name;
    floats[k] = is_empty ? NAN : static_cast<double>(whole);
  }
  std::memcpy(row, floats.data(), floats.size() * sizeof(double));
  return std::nullopt;
}

}  // namespace flowrun
