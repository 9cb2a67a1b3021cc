#include "runtime/expr/evaluator.hpp"

#include <cstring>
#include <utility>

#include "runtime/expr/scalar.hpp"

namespace flowrun {
namespace {

std::optional<Link::Form> form_of(Op op, bool result_is_first) {
  using enum Link::Form;
  if (op == Op::add) return add;
  if (op == Op::mul) return mul;
  if (op == Op::sub) return result_is_first ? sub : sub_from;
  if (op == Op::div) return result_is_first ? div : div_into;
  if (op == Op::neg) return neg;
  return op == Op::fabs ? std::optional{fabs} : std::nullopt;
}

// `count` values, of which the first is a second copy if it `starts_odd`.
template <size_t kBytes>
void write_twice(u8* __restrict out, const u8* __restrict values, bool starts_odd, int64_t count) {
  const auto put = [&](int64_t to, int64_t from) {
    std::memcpy(out + to * kBytes, values + from * kBytes, kBytes);
  };
  const int64_t odd = starts_odd ? 1 : 0;
  put(0, 0);
  for (int64_t pair = 0; pair < (count - odd) / 2; ++pair) {
    put(odd + 2 * pair, odd + pair);
    put(odd + 2 * pair + 1, odd + pair);
  }
  put(count - 1, (count - 1 + odd) / 2);
}

}  // namespace

CpuProgram::Runs CpuProgram::runs_of(const Access& access, int parts) {
  constexpr int64_t kShortestRun = 64;
  Runs runs;
  size_t axis = access.axes.size() - 1;
  while (axis > 0 && runs.period * access.axes[axis].size < kShortestRun) {
    runs.period *= access.axes[axis--].size;
  }
  if (axis > 0) runs.length = runs.period * access.axes[axis].size;
  runs.stride = access.axes[axis].stride;
  const Access inner{{access.axes.begin() + static_cast<int>(axis), access.axes.end()}};
  runs.table_span = inner.reach();
  for (int64_t k = 0; runs.period > 1 && k < runs.period + kTile; ++k) {
    runs.table.push_back(inner.at(k) * parts);
  }
  return runs;
}

CpuProgram::CpuProgram(const Program& program) : results_{program.results} {
  instructions_.reserve(program.instructions.size());
  for (const auto& [node, args, input, scalar] : program.instructions) {
    Instruction instruction{.node = node, .args = args, .input = input};
    if (node->op == Op::lookup) {
      instruction.gather = cpu_gather(codec_of(node->load.dtype), node->load.swapped);
      instruction.parts = parts_of(node->load.dtype);
    } else if (!args.empty()) {
      instruction.loop = cpu_loop(node->op, node->args.back()->type, node->type);
      instruction.invariant =
          std::ranges::all_of(args, [&](int arg) { return instructions_[arg].invariant; });
    } else if (node->op == Op::constant) {
      instruction.invariant = true;
    } else {
      const Load& from = node->load;
      instruction.gather = node->op == Op::index ? cpu_count(node->type)
                                                 : cpu_gather(codec_of(from.dtype), from.swapped);
      instruction.parts = parts_of(from.dtype);
      instruction.width = size_of(node->type);
      Access& access = instruction.access = node->access;
      instruction.doubled = access.axes.size() > 1 && access.axes.back() == Access::Axis{2, 0} &&
                            instruction.width > 1;
      if (instruction.doubled) access.axes.pop_back();
      const Runs& runs = instruction.runs = runs_of(access, parts_of(from.dtype));
      instruction.invariant = access.axes.size() == 1 && runs.stride == 0;
      instruction.in_place = node->op == Op::load && from.dtype == dtype_of(node->type) &&
                             node->type != Reg::b8 && !from.swapped && !instruction.doubled &&
                             runs.period == 1 && runs.stride == 1;
    }
    instructions_.push_back(std::move(instruction));
  }
  find_move();
  fuse_casts();
  fuse_chains();
  assign_tiles();
}

std::vector<int> CpuProgram::count_readers() const {
  std::vector<int> readers(instructions_.size());
  for (const Instruction& instruction : instructions_) {
    for (const int arg : instruction.args) ++readers[arg];
  }
  for (const int result : results_) ++readers[result];
  return readers;
}

void CpuProgram::find_move() {
  const Instruction& first = instructions_[results_[0]];
  const Load& from = first.node->load;
  if (first.node->op != Op::load || from.swapped || is_stored_only(from.dtype) ||
      from.dtype == DType::boolean || std::ssize(results_) != first.parts) {
    return;
  }
  for (int part = 0; part < first.parts; ++part) {
    const Expr& node = instructions_[results_[part]].node;
    Load wanted = from;
    wanted.part = part;
    if (node->op != Op::load || node->load != wanted || node->access != first.node->access) return;
  }
  move_ = {.node = first.node,
           .input = first.input,
           .gather = cpu_move(from.dtype),
           .access = first.node->access,
           .runs = runs_of(first.node->access, 1),
           .width = bytes_of(from.dtype, 1)};
}

// Samples of 8 or 16 bits become floats as they are fetched.
void CpuProgram::fuse_casts() {
  const std::vector<int> readers = count_readers();
  for (Instruction& cast : instructions_) {
    if (cast.node->op != Op::cast || cast.node->type != Reg::f32 || cast.invariant) continue;
    Instruction& from = instructions_[cast.args[0]];
    if (from.node->op != Op::load || readers[cast.args[0]] > 1 || from.node->load.swapped) continue;
    if (const Gather gather = cpu_gather_as_float(codec_of(from.node->load.dtype))) {
      cast = from;
      cast.gather = gather;
      from.skipped = true;
    }
  }
}

// Each float operation starts a chain, or takes over that of an operand that nothing else reads.
void CpuProgram::fuse_chains() {
  constexpr size_t kMostLinks = 32;  // their operands all need tiles at once
  const std::vector<int> readers = count_readers();
  for (Instruction& last : instructions_) {
    if (!form_of(last.node->op, true) || !is_float(last.node->type) || last.invariant) continue;
    const auto can_take_over = [&](int arg) {
      const Instruction& before = instructions_[arg];
      return before.chain != nullptr && before.links.size() < kMostLinks &&
             readers[arg] == std::ranges::count(last.args, arg);
    };
    const int left = last.args.front();
    const int right = last.args.back();
    const bool from_left =
        can_take_over(left) || (!can_take_over(right) && !instructions_[left].invariant);
    const int own = from_left ? left : right;
    const int other = from_left ? right : left;
    Link link{*form_of(last.node->op, from_left), instructions_[other].invariant, other};
    if (left == right && link.form == Link::Form::mul) link.form = Link::Form::square;
    const bool needs_other = link.form < Link::Form::square;
    if (can_take_over(own) && (left != right || !needs_other)) {
      Instruction& before = instructions_[own];
      before.skipped = true;
      last.links = std::move(before.links);
      last.args = std::exchange(before.args, {});
    } else {
      last.args = {own};
    }
    if (!needs_other) link.operand = last.args[0];
    last.args.push_back(link.operand);
    last.links.push_back(link);
    last.chain = cpu_chain(last.node->type);
  }
}

// A tile is used again once its last reader has run.
void CpuProgram::assign_tiles() {
  std::vector<int> readers = count_readers();
  std::vector<int> free;
  for (Instruction& instruction : instructions_) {
    if (instruction.skipped) continue;
    if (free.empty() || instruction.invariant) free.push_back(tiles_++);
    instruction.tile = free.back();
    free.pop_back();
    for (const int arg : instruction.args) {
      const Instruction& operand = instructions_[arg];
      if (--readers[arg] == 0 && !operand.invariant) free.push_back(operand.tile);
    }
  }
}

Evaluator::Evaluator(const CpuProgram& program, std::span<const Buffer> inputs)
    : program_{program},
      inputs_{inputs},
      tiles_(program.tiles_),
      values_(program.instructions_.size()) {}

const void* Evaluator::in_place(const CpuProgram::Instruction& leaf, int64_t first,
                                int64_t count) const {
  if (!leaf.in_place || leaf.runs.left_after(first) < count) return nullptr;
  const Buffer& in = inputs_[leaf.input];
  const int64_t at = leaf.node->access.at(first);
  if (at < in.begin || at + count > in.end) return nullptr;
  return in.data + (at - in.begin) * size_of(leaf.node->type);
}

void Evaluator::fetch(const CpuProgram::Instruction& leaf, int64_t first, int count,
                      u8* out) const {
  const ExprNode& node = *leaf.node.get();
  const CpuProgram::Runs& runs = leaf.runs;
  const Buffer in = leaf.input < 0 ? Buffer{} : inputs_[leaf.input];
  const int64_t parts = leaf.parts;
  const int64_t width = leaf.width;
  const auto scalar_at = [&](int64_t element) {
    return (element - in.begin) * parts + node.load.part;
  };
  const auto held = [&](int64_t element) { return element >= in.begin && element < in.end; };

  for (int64_t at = first, end = first + count; at < end;) {
    const int64_t size = std::min(end - at, runs.left_after(at));
    const int64_t phase = runs.period == 1 ? 0 : at % runs.period;
    const int64_t base = leaf.access.at(at - phase);
    const int64_t last =
        node.load.guarded ? base + (phase + size - 1) / runs.period * runs.stride : 0;
    const int64_t lowest = std::min(base, last) + runs.table_span.begin;
    const int64_t highest = std::max(base, last) + runs.table_span.end - 1;
    u8* to = out + (at - first) * width;
    if (leaf.input < 0 || !node.load.guarded || (held(lowest) && held(highest))) {
      leaf.gather(to, in.data, scalar_at(base), runs.stride * parts,
                  runs.table.empty() ? nullptr : &runs.table[phase], static_cast<int>(size));
    } else {
      std::memset(to, 0, size * width);
      for (int64_t k = 0; k < size && highest >= in.begin && lowest < in.end; ++k) {
        const int64_t element = leaf.access.at(at + k);
        if (held(element)) leaf.gather(to + k * width, in.data, scalar_at(element), 0, nullptr, 1);
      }
    }
    at += size;
  }
}

// As in a stack of two. Fetching each value once keeps its run whole, where a table would not.
void Evaluator::fetch_doubled(const CpuProgram::Instruction& leaf, int64_t first, int count,
                              u8* out) const {
  Tile once;
  const int64_t begin = floor_div(first, 2);
  fetch(leaf, begin, static_cast<int>(ceil_div(first + count, 2) - begin), once.bytes);
  (leaf.width == 4 ? write_twice<4> : write_twice<8>)(out, once.bytes, first != 2 * begin, count);
}

void Evaluator::execute(size_t k, int64_t first, int count, u8* out) {
  const CpuProgram::Instruction& instruction = program_.instructions_[k];
  const auto operand = [&](size_t n) {
    return n < instruction.args.size() ? values_[instruction.args[n]] : nullptr;
  };
  values_[k] = out;
  if (instruction.chain != nullptr) {
    instruction.chain(out, operand(0), instruction.links, values_.data(), count);
  } else if (instruction.loop != nullptr) {
    if (instruction.loop(out, operand(0), operand(1), operand(2), count))
      overflow_ |= instruction.node->op == Op::checked_index ? scalar::kStrayIndex : 1;
  } else if (instruction.node->op == Op::lookup) {
    const Buffer& in = inputs_[instruction.input];
    instruction.gather(out, in.data, instruction.node->load.part - in.begin * instruction.parts, 0,
                       static_cast<const i64*>(operand(0)), count);
  } else if (instruction.gather == nullptr) {
    const ExprNode& constant = *instruction.node.get();
    cpu_gather(codec_of(dtype_of(constant.type)), false)(
        out, reinterpret_cast<const u8*>(&constant.bits), 0, 0, nullptr, count);
  } else if (const void* data = in_place(instruction, first, count)) {
    values_[k] = data;
  } else if (instruction.doubled) {
    fetch_doubled(instruction, first, count, out);
  } else {
    fetch(instruction, first, count, out);
  }
}

void Evaluator::run(int64_t first, int count, void* into) {
  for (size_t k = 0; k < values_.size(); ++k) {
    const CpuProgram::Instruction& instruction = program_.instructions_[k];
    if (instruction.skipped || (instruction.invariant && count <= invariants_filled_)) continue;
    const bool redirected =
        into != nullptr && !instruction.invariant && std::cmp_equal(k, program_.results_[0]);
    execute(k, first, count,
            redirected ? static_cast<u8*>(into) : tiles_.data()[instruction.tile].bytes);
  }
  invariants_filled_ = std::max(invariants_filled_, count);
}

const void* Evaluator::values(int64_t first, int64_t count, void* scratch) {
  const CpuProgram::Instruction& last = program_.instructions_[program_.results_[0]];
  if (const void* data = in_place(last, first, count)) return data;
  const int64_t width = size_of(last.node->type);
  for (int64_t done = 0; done < count; done += CpuProgram::kTile) {
    const int size = static_cast<int>(std::min<int64_t>(CpuProgram::kTile, count - done));
    u8* into = static_cast<u8*>(scratch) + done * width;
    run(first + done, size, into);
    if (result(0) != into) std::memcpy(into, result(0), size * width);
  }
  return scratch;
}

void Evaluator::prefetch(int64_t first, int64_t count) const {
  constexpr int64_t kCacheLine = 64;
  for (const CpuProgram::Instruction& leaf : program_.instructions_) {
    if (leaf.node->op != Op::load || leaf.access.axes.size() > 1 || leaf.runs.stride != 1) continue;
    const Buffer& in = inputs_[leaf.input];
    const int64_t at = first + leaf.access.offset - in.begin;
    const Range held = Range{at, at + count}.clamped(in.end - in.begin);
    const DType dtype = leaf.node->load.dtype;
    for (int64_t k = bytes_of(dtype, held.begin), end = bytes_of(dtype, held.end); k < end;
         k += kCacheLine)
      __builtin_prefetch(in.data + k, 0, 2);
  }
}

void Evaluator::store(int64_t first, int64_t count, DType dtype, u8* out) {
  const Scatter scatter = cpu_scatter(codec_of(dtype));
  const bool two_parts = is_complex(dtype);
  const std::optional<CpuProgram::Instruction>& move = program_.move_;
  for (int64_t done = 0; done < count; done += CpuProgram::kTile) {
    const int size = static_cast<int>(std::min<int64_t>(CpuProgram::kTile, count - done));
    u8* to = out + bytes_of(dtype, done);
    if (move && move->node->load.dtype == dtype) {
      fetch(*move, first + done, size, to);
    } else {
      run(first + done, size);
      scatter(to, result(0), two_parts ? result(1) : nullptr, size);
    }
  }
}

}  // namespace flowrun
