#include "runtime/expr/operators.hpp"

#include <array>

namespace flowrun {
namespace {

template <class Table, class Enum>
auto entry(const Table& table, Enum value) {
  return table[static_cast<size_t>(value)];
}

}  // namespace

#define FLOWRUN_NAME(name, ...) #name,
#define FLOWRUN_COST(name, types, operands, cost) cost,
#define FLOWRUN_CHECKED_COST(name, cost) cost,
#define FLOWRUN_REGISTER(name, reg) Reg::reg,

// clang-format off
std::string_view name_of(Op op) {
  static constexpr std::array kNames{"constant", "index", "load", "lookup", "cast", "reinterpret",
      "where",
      FLOWRUN_SIMPLE_OPS(FLOWRUN_NAME) FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_NAME)
      FLOWRUN_CHECKED_OPS(FLOWRUN_NAME)};
  return entry(kNames, op);
}

int cost_of(Op op) {
  static constexpr std::array kCosts{0, 1, 1, 6, 1, 1, 1,
      FLOWRUN_SIMPLE_OPS(FLOWRUN_COST) FLOWRUN_TRANSCENDENTAL_OPS(FLOWRUN_COST)
      FLOWRUN_CHECKED_OPS(FLOWRUN_CHECKED_COST)};
  return entry(kCosts, op);
}

Codec codec_of(DType dtype) {
  using enum Codec;
  static constexpr std::array kCodecs{
      boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
      float16, bfloat16, float32, float64, float32, float64,
      int8, int16, centred8, uint1, uint2, uint4, int4};
  return entry(kCodecs, dtype);
}
// clang-format on

std::string_view name_of(Reg reg) {
  return entry(std::array{"b8", "i32", "i64", "u64", "f32", "f64"}, reg);
}

std::string_view name_of(Codec codec) {
  return entry(std::array{FLOWRUN_CODECS(FLOWRUN_NAME)}, codec);
}

Reg register_of(Codec codec) { return entry(std::array{FLOWRUN_CODECS(FLOWRUN_REGISTER)}, codec); }

DType dtype_of(Reg reg) {
  using enum DType;
  return entry(std::array{boolean, int32, int64, uint64, float32, float64}, reg);
}

}  // namespace flowrun
