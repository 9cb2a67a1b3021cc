// An expression is parsed, typed, turned into CUDA source, and computed on extreme inputs.
#include <array>

#include "runtime/expr/evaluator.hpp"
#include "runtime/expr/formula.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using namespace flowrun;
  constexpr int64_t kCount = 8;
  std::array<u64, 2 * kCount> data{0,
                                   1,
                                   ~u64{0},
                                   u64{1} << 63,
                                   ~u64{0} >> 1,
                                   0x7ff0000000000000,
                                   0x7f80000080000000,
                                   0x3f80000040490fdb};
  Scope scope{{{"i", Number::constant(index({}))}}};
  char name = 'a';
  for (const DType dtype : {DType::boolean, DType::uint8, DType::int16, DType::int32, DType::int64,
                            DType::uint64, DType::float16, DType::float64}) {
    scope.constants[{name++}] = Number::loaded({.value = 0, .dtype = dtype});
  }
  scope.constants["x"] = Number::loaded({.value = 0, .dtype = DType::float32});
  scope.constants["z"] = Number::loaded({.value = 0, .dtype = DType::complex64});

  const Number number = evaluate(parse_formula(bytes), scope);
  const Number converted = convert(number, number.im ? DType::cint8 : DType::int16).number;
  const Program program{std::array{converted.re, converted.im}};
  program.cuda_function();
  const std::vector inputs(program.inputs.size(),
                           Buffer{reinterpret_cast<u8*>(data.data()), 0, kCount, kCount});
  const CpuProgram ready{program};
  Evaluator{ready, inputs}.run(0, kCount);
}
