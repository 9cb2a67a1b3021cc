#include "kernels/kernel/program.hpp"

#include <bit>

#include "embedded/batch.hpp"
#include "embedded/buffer.hpp"
#include "embedded/driver.hpp"
#include "embedded/portable.hpp"
#include "embedded/vector_math.hpp"
#include "kernels/kernel/binding.hpp"

namespace flowrun {
namespace {

// The driver's own kernel calls the user's, which lets C++ convert its arguments.
constexpr const char* kGlobalsAreCalled = R"(
#undef __global__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__ __device__
#define __launch_bounds__(...)
#define __grid_constant__
)";

std::string c_type(DType dtype) {
  switch (info(dtype).kind) {
    case Kind::boolean:
      return "bool";
    case Kind::real:
      return dtype == DType::float32 ? "float" : "double";
    case Kind::complex:
      return dtype == DType::complex64 ? "float2" : "double2";
    default:
      return fmt::format("{}_t", name_of(dtype));
  }
}

// Arguments, as the driver writes them and as a message shows them.
struct Arguments {
  std::vector<std::string> code;
  std::vector<std::string> shown;

  void add(std::string as_code, std::string as_shown) {
    code.push_back(std::move(as_code));
    shown.push_back(std::move(as_shown));
  }
};

// The farthest from zero that all the integer types reach which hold `value`.
int64_t limit_like(int64_t value) {
  for (const int bits : {1, 7, 8, 15, 16, 31, 32}) {
    const int64_t count = int64_t{1} << bits;
    if (value >= 0 && value < count) return count - 1;
    if (value < 0 && value >= -count && bits % 8 == 7) return -count;
  }
  return value < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

std::string least_type_for(int64_t limit) {
  const auto bits =
      static_cast<unsigned>(std::bit_width(static_cast<u64>(limit < 0 ? ~limit : limit)));
  return fmt::format("{}int{}_t", bits % 8 == 0 ? "u" : "", std::max(8U, std::bit_ceil(bits)));
}

// Its value stays out of the text, so that another compiles nothing.
void add_param(Arguments& to, const UserParam& param, size_t k) {
  const std::string given = fmt::format("call.params[{}]", k);
  if (std::holds_alternative<bool>(param.value)) {
    to.add(fmt::format("({} != 0)", given), "bool " + param.name);
  } else if (const auto* whole = std::get_if<int64_t>(&param.value)) {
    const int64_t limit = limit_like(*whole);
    to.add(fmt::format("Whole<long({}UL)>{{{}}}", static_cast<u64>(limit), given),
           fmt::format("{} {}", least_type_for(limit), param.name));
  } else if (std::holds_alternative<double>(param.value)) {
    to.add(fmt::format("Real{{{}}}", given), "float " + param.name);
  } else {
    to.add(quoted_for_c(param.text), "const char* " + param.name);
  }
}

// An element function gets a value where one lines up with its output, and otherwise the frame.
void add_input(Arguments& by_element, Arguments& by_frame, const UserStep& step, size_t k) {
  const auto& [dtype, size, resident] = step.operands()[k];
  const std::string type = c_type(dtype);
  const std::string start = fmt::format("static_cast<const {}*>(call.in[{}])", type, k);
  const std::string frame = resident ? start : fmt::format("{} + frame * {}", start, size);
  const std::string pointer = fmt::format("const {}*", type);
  by_frame.add(frame, pointer);
  if (size != step.granule && size != 1) return by_element.add(frame, pointer);
  const std::string own = size == 1 ? frame : start + (resident ? " + i % kOutSize" : " + i");
  step.has_halo() && !resident ? by_element.add(own, pointer)
                               : by_element.add("*(" + own + ")", type);
}

void add_table(Arguments& to, const UserStep& step, size_t k) {
  const std::string type = c_type(step.operands()[k].dtype);
  to.add(fmt::format("Table<{0}>{{static_cast<const {0}*>(call.in[{1}]), {2}}}", type, k,
                     step.operands()[k].frame_size),
         fmt::format("const {}* table", type));
}

std::string joined(std::span<const std::string> words, bool leading_comma = false) {
  return fmt::format("{}{}", leading_comma && !words.empty() ? ", " : "", fmt::join(words, ", "));
}

}  // namespace

std::vector<std::intptr_t> param_words(const KernelEntry& entry) {
  const auto word = []<class T>(T value) -> std::intptr_t {
    if constexpr (std::is_integral_v<T>) return value;
    if constexpr (std::is_floating_point_v<T>) return std::bit_cast<std::intptr_t>(value);
    return 0;
  };
  std::vector<std::intptr_t> words(std::max<size_t>(entry.params.size(), 1));
  for (size_t k = 0; k < entry.params.size(); ++k)
    words[k] = std::visit(word, entry.params[k].value);
  return words;
}

std::string kernel_program(const KernelEntry& entry, const UserStep& step, int threads_per_block,
                           const std::optional<UserStep::Result>& record) {
  const UserStep::Result& result = record ? *record : step.result();
  Arguments by_element;
  Arguments by_frame;
  Arguments extras;
  const std::vector<UserStep::Operand>& operands = step.operands();
  const std::vector<Signature> signatures = signatures_of(entry.source.text, entry.name);
  if (record) {
    by_frame.add("batch(call).data(batch(call)[frame])", "const uint8_t*");
    by_frame.add("long{batch(call)[frame].size}", "long n");
    by_element = by_frame;
  } else {
    const auto first_input = [](const Signature&) { return 0; };
    for (const size_t k : bound_order(signatures, first_input, entry.inputs))
      add_input(by_element, by_frame, step, k);
  }
  // The output, and for a chunk its size, come between the inputs and the rest.
  const auto first_extra = [&](const Signature& signature) {
    return by_frame.code.size() + (entry.function.global ? 2 : signature.returns_nothing ? 1 : 0);
  };
  std::vector<std::string> names;
  for (const UserParam& param : entry.params) names.push_back(param.name);
  names.insert(names.end(), entry.tables.begin(), entry.tables.end());
  for (const size_t k : bound_order(signatures, first_extra, names)) {
    if (k < entry.params.size()) {
      add_param(extras, entry.params[k], k);
    } else {
      add_table(extras, step, operands.size() - names.size() + k);
    }
  }
  const std::string out = c_type(result.dtype);
  const bool global = entry.function.global;
  const std::string shown = joined(extras.shown, true);
  const std::string whole =
      fmt::format("void {}({}, {}* out{}{})", entry.name, joined(by_frame.shown), out,
                  global ? ", long n" : "", shown);
  const std::string forms = global ? whole
                                   : fmt::format("{} {}({}{}) or {}", out, entry.name,
                                                 joined(by_element.shown), shown, whole);

  std::string text = embedded::portable;
  text += embedded::vector_math;
  if (entry.source.uses_stdio) text += "#define FLOWRUN_STDIO_FRAMES\n";
  if (global) text += fmt::format("#define FLOWRUN_GLOBAL\n{}", kGlobalsAreCalled);
  if (record)
    text += fmt::format("#define FLOWRUN_RAGGED\n{}{}", embedded::buffer, embedded::batch);
  text += entry.source.text;
  text += fmt::format(
      R"(#line 1 "flowrun's driver"
namespace flowrun::driver {{
using Out = {};
constexpr long kOutSize = {}, kOperands = {}, kParams = {};
}}
#define FLOWRUN_ENTRY ::{}
#define FLOWRUN_ELEMENTS {}
#define FLOWRUN_FRAMES {}
#define FLOWRUN_EXTRAS {}
#define FLOWRUN_BOUNDS {}
)",
      out, elements(result.frame), operands.size(), std::max<size_t>(entry.params.size(), 1),
      entry.name, joined(by_element.code), joined(by_frame.code), joined(extras.code, true),
      threads_per_block > 0 ? fmt::format("__attribute__((launch_bounds({})))", threads_per_block)
                            : "");
  text += embedded::driver;
  const auto check = [&](const char* condition, const std::string& message) {
    text += fmt::format("{}static_assert(flowrun::driver::{}, {});\n", entry.function.line_marker,
                        condition, quoted_for_c(message));
  };
  check("kCallable", "the node needs " + forms);
  check("kResultFits", fmt::format("what {} returns does not fit in {}; set the dtype of the node",
                                   entry.name, name_of(result.dtype)));
  return text;
}

}  // namespace flowrun
