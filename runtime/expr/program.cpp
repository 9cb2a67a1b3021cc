#include "runtime/expr/program.hpp"

#include <functional>
#include <map>
#include <memory_resource>
#include <set>
#include <tuple>

namespace flowrun {
namespace {

// Loads that move together and lie close share an input.
int input_for(std::vector<Input>& inputs, int value, Reach reach) {
  const int64_t slack = std::max<int64_t>(reach.in_period, 4096);
  for (size_t k = 0; k < inputs.size(); ++k) {
    Reach& known = inputs[k].reach;
    if (inputs[k].value == value && known.out_period == reach.out_period &&
        known.in_period == reach.in_period && reach.begin <= known.end + slack &&
        known.begin <= reach.end + slack) {
      known.begin = std::min(known.begin, reach.begin);
      known.end = std::max(known.end, reach.end);
      return static_cast<int>(k);
    }
  }
  inputs.push_back({value, reach});
  return static_cast<int>(inputs.size()) - 1;
}

std::string position_text(const Access& access) {
  std::string text = fmt::format("{}L", access.offset);
  int64_t period = 1;
  for (size_t k = access.axes.size(); k-- > 0;) {
    const auto [size, stride] = access.axes[k];
    if (stride != 0) {
      const std::string wrap = k > 0 ? fmt::format(" % {}UL", size) : "";
      text += fmt::format(" + i64(u64(i) / {}UL{}) * {}L", period, wrap, stride);
    }
    period *= size;
  }
  return text;
}

std::string load_text(const Program::Instruction& instruction) {
  const Load& from = instruction.node->load;
  const std::string at = "(" + position_text(instruction.node->access) + ")";
  std::string text =
      fmt::format("codec::load<codec::{0}, {1}>(in[{2}].data, ({3} - in[{2}].begin) * {4} + {5})",
                  name_of(codec_of(from.dtype)), from.swapped, instruction.input, at,
                  parts_of(from.dtype), from.part);
  if (!from.guarded) return text;
  return fmt::format("{0} >= in[{1}].begin && {0} < in[{1}].end ? {2} : 0", at, instruction.input,
                     text);
}

std::string value_text(const Program::Instruction& instruction) {
  const ExprNode& node = *instruction.node.get();
  switch (node.op) {
    case Op::constant:
      return fmt::format(
          "scalar::bit_cast<{}>(u{}({}))", name_of(node.type), 8 * size_of(node.type),
          instruction.scalar < 0 ? fmt::format("{}UL", node.bits)
                                 : fmt::format("call.scalars[{}]", instruction.scalar));
    case Op::index:
      return position_text(node.access);
    case Op::load:
      return load_text(instruction);
    case Op::lookup:
      return fmt::format(
          "codec::load<codec::{0}, {1}>(in[{2}].data, i64(v{3}) - in[{2}].begin * {4} + {5})",
          name_of(codec_of(node.load.dtype)), node.load.swapped, instruction.input,
          instruction.args[0], parts_of(node.load.dtype), node.load.part);
    case Op::cast:
      return fmt::format("v{}", instruction.args[0]);
    case Op::reinterpret:
      return fmt::format("scalar::bit_cast<{}>(v{})", name_of(node.type), instruction.args[0]);
    default:
      return fmt::format("scalar::{}(v{}{})", name_of(node.op), fmt::join(instruction.args, ", v"),
                         is_checked(node.op) ? ", overflow" : "");
  }
}

// The compiler turns these into a few multiplications and shifts, if it knows the second operand.
bool needs_value_of_operand(const ExprNode& node) {
  return !is_float(node.type) &&
         std::ranges::count(std::array{Op::mod, Op::floor_div, Op::checked_floor_div, Op::power,
                                       Op::checked_power},
                            node.op) > 0;
}

std::vector<std::uint64_t> take_out_scalars(std::span<Program::Instruction> instructions) {
  constexpr size_t kMostScalars = 256;  // a kernel's parameters have a few KiB
  std::vector<bool> is_needed(instructions.size());
  for (const Program::Instruction& instruction : instructions) {
    if (needs_value_of_operand(*instruction.node.get())) is_needed[instruction.args[1]] = true;
  }
  std::vector<std::uint64_t> scalars;
  for (size_t k = 0; k < instructions.size() && scalars.size() < kMostScalars; ++k) {
    if (instructions[k].node->op != Op::constant || is_needed[k]) continue;
    instructions[k].scalar = static_cast<int>(scalars.size());
    scalars.push_back(instructions[k].node->bits);
  }
  return scalars;
}

}  // namespace

Program::Program(std::span<const Expr> roots) {
  const auto comes_before = [this](int a, int b) {
    const auto parts = [](const Instruction& of) {
      const ExprNode& node = *of.node.get();
      return std::tie(node.op, node.type, node.bits, of.args, node.load, node.access);
    };
    return parts(instructions[a]) < parts(instructions[b]);
  };
  std::array<std::byte, 2048> room;  // for a short program's tables
  std::pmr::monotonic_buffer_resource memory{room.data(), room.size()};
  std::pmr::map<const ExprNode*, int> visited{&memory};
  std::pmr::set<int, decltype(comes_before)> distinct{comes_before, &memory};
  const std::function<int(const Expr&)> emit = [&](const Expr& e) {
    if (const auto found = visited.find(e.get()); found != visited.end()) return found->second;
    Instruction instruction{e};
    instruction.args.reserve(e->args.size());
    for (const Expr& arg : e->args) instruction.args.push_back(emit(arg));
    instructions.push_back(std::move(instruction));
    const auto [entry, is_new] = distinct.insert(static_cast<int>(instructions.size()) - 1);
    if (!is_new) {
      instructions.pop_back();
    } else if (e->op == Op::load || e->op == Op::lookup) {
      Reach reach = e->access.reach();
      if (e->op == Op::lookup) reach.end += static_cast<int64_t>(e->bits) - 1;
      instructions.back().input = input_for(inputs, e->load.value, reach);
    }
    return visited[e.get()] = *entry;
  };
  for (const Expr& root : roots) {
    if (root) results.push_back(emit(root));
  }
  scalars = take_out_scalars(instructions);
}

bool Program::can_overflow() const {
  return std::ranges::any_of(instructions, [](const auto& x) { return is_checked(x.node->op); });
}

double Program::cost() const {
  double total = 0;
  for (const Instruction& instruction : instructions) {
    total += cost_of(instruction.node->op) * (size_of(instruction.node->type) == 8 ? 2.5 : 1);
  }
  return total;
}

std::string Program::cuda_function() const {
  std::string text = fmt::format(
      "constexpr int kScalars = {};\ntemplate <class Arguments>\n"
      "FLOWRUN_INLINE void evaluate(const Arguments& call, i64 i, u64& overflow",
      scalars.size());
  for (size_t k = 0; k < results.size(); ++k) {
    text += fmt::format(", {}& r{}", name_of(type(static_cast<int>(k))), k);
  }
  text += ") {\n  const Buffer* in = call.in;\n";
  for (size_t k = 0; k < instructions.size(); ++k) {
    text += fmt::format("  const {0} v{1} = {0}({2});\n", name_of(instructions[k].node->type), k,
                        value_text(instructions[k]));
  }
  for (size_t k = 0; k < results.size(); ++k) text += fmt::format("  r{} = v{};\n", k, results[k]);
  return text + "}\n";
}

}  // namespace flowrun
