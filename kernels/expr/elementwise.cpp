#include "kernels/expr/elementwise.hpp"

#include <array>
#include <numbers>

#include "kernels/common/views.hpp"
#include "kernels/expr/lookups.hpp"
#include "kernels/expr/resolution.hpp"
#include "kernels/fold/fold.hpp"
#include "runtime/expr/formula.hpp"
#include "runtime/expr/scalar.hpp"
#include "runtime/io/unpacking.hpp"

namespace flowrun {
namespace {

using Form = Formula::Form;

constexpr int kFirstSource = 1 << 30;  // above the number of any real buffer

// Types depend on whether an integer may be negative, so that mustn't depend on what was fused into
// it. Its resolution wouldn't hold for what is made of it.
Number with_own_sign(Number operand) {
  if (info(operand.dtype).kind == Kind::signed_int && operand.re->op != Op::constant) {
    ExprNode node = *operand.re.get();
    node.bounds.low = operand.known_resolution().low < 0 ? std::min<Int128>(node.bounds.low, -1)
                                                         : std::max<Int128>(node.bounds.low, 0);
    if (node.bounds.low != operand.re->bounds.low) operand.re = Expr{std::move(node)};
  }
  operand.resolution.reset();
  return operand;
}

std::vector<std::string> field_names(const Stream& in) {
  return in.record ? in.record->names() : std::vector<std::string>{};
}

Shape broadcast_frames(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  Shape both = a;
  bool fits = a.size() == b.size();
  for (size_t k = 0; fits && k < a.size(); ++k) {
    fits = a[k] == b[k] || a[k] == 1 || b[k] == 1;
    both[k] = std::max(a[k], b[k]);
  }
  if (fits) return both;
  throw InputError{
      fmt::format("frames of shape {} and {} don't broadcast; they must have equal rank, and sizes "
                  "that are equal or 1",
                  shape_text(a), shape_text(b))};
}

// The first walk over a formula finds its operands, whose shapes give the result's. The second
// finds its precision, and the third computes it on that grid.
class Elementwise {
 public:
  Elementwise(const Node& node, std::span<const Stream> inputs, std::span<const std::string> names,
              int64_t seed)
      : node_{node},
        graph_{node.graph},
        inputs_{inputs},
        names_{names},
        seed_{scalar::mix(seed)},
        used_(inputs.size()),
        on_grid_(inputs.size()) {}

  Stream apply(const Formula& formula) {
    find_operands(formula);
    rephrasing([&] { choose_grid(); }, [&](const char* problem) { explain_lookups(problem); });
    const Number number = in_fit_precision(formula);
    for (size_t k = 1; k < inputs_.size(); ++k) {
      if (!used_[k]) throw InputError{fmt::format("the input '{}' is never used", names_[k])};
    }
    Stream result = grid_.with(number);
    result.fused.insert(node_.position);
    return result;
  }

 private:
  struct Operand {
    Stream stream;
    int source;  // equal for the same entry of the same input
  };

  // `value_of` is given the indices of an operand that is looked up.
  Number computed(const Formula& formula, bool in_float64,
                  const std::function<Number(const Operand&, std::span<const Number>)>& value_of) {
    Scope scope{node_.job.constants, {names_.begin(), names_.end()}, {}, in_float64};
    scope.resolve = [&](const Formula& part) -> std::optional<Number> {
      if (operands_.contains(&part)) return value_of(operands_.at(&part), {});
      if (!lookups_.contains(&part)) return resolve(part);
      std::vector<Number> indices;
      for (const Formula& arg : std::span{part.args}.subspan(1))
        indices.push_back(evaluate(arg, scope));
      return value_of(lookups_.at(&part), indices);
    };
    scope.other_names.emplace_back("i");
    const Number number = evaluate(formula, scope);
    return number.weak ? Number::data(number.dtype, number.re, number.im) : number;
  }

  // If any part needs float64, all are computed in it. The result keeps it only if it needs it too.
  Number in_fit_precision(const Formula& formula) {
    ResolutionProbe probe;
    const Number narrow = computed(formula, false, [&](const Operand& operand, auto indices) {
      for (const Number& index : indices) probe.examine(index);
      return probe.stand_in(operand.stream.value, operand.source);
    });
    const Resolution resolution = probe.examine(narrow);
    bool stays_wide = resolution.is_too_fine_for_float32();
    if (node_.args.has("dtype")) {
      const DType asked = node_.args["dtype"].dtype();
      stays_wide |= is_inexact(asked) ? register_of(asked) == Reg::f64
                                      : resolution.levels() > 0 && resolution.size() > 0x1p23;
    }
    const bool is_wide = stays_wide || probe.needs_float64();
    Number number = computed(formula, is_wide, [&](const Operand& operand, auto indices) {
      return with_own_sign(indices.empty() ? spread(operand.stream)
                                           : entry_at(graph_, operand.stream, indices, grid_));
    });
    number.precision = stays_wide ? Reg::f64 : narrow.precision;
    if (is_wide && is_inexact(number.dtype)) number = to_float(number);
    number.resolution = resolution;
    return number;
  }

  std::optional<size_t> input_named(const Formula& part) const {
    const size_t k = std::ranges::find(names_, part.text) - names_.begin();
    return part.form == Form::name && k < names_.size() ? std::optional{k} : std::nullopt;
  }

  int64_t whole_constant(const Formula& part, const char* what) const {
    const std::optional<int64_t> value = whole_number(evaluate(part, {node_.job.constants}));
    if (!value) throw InputError{fmt::format("{} must be a whole number", what)};
    return *value;
  }

  Stream entry_of(const Stream& in, const Shape& indices) const {
    if (indices.size() > in.frame.size()) {
      throw InputError{
          fmt::format("too many indices for frames of shape {}", shape_text(in.frame))};
    }
    Access view = Access::dense(in.frame);
    for (size_t k = 0; k < indices.size(); ++k) {
      const auto [size, stride] = view.axes[k + 1];
      if (indices[k] < -size || indices[k] >= size) {
        throw InputError{fmt::format("index {} is out of range for frames of shape {}", indices[k],
                                     shape_text(in.frame))};
      }
      view.offset += (indices[k] + size) % size * stride;
    }
    if (in.record) return in.record->columns[view.offset];
    view.axes.erase(view.axes.begin() + 1, view.axes.begin() + 1 + std::ssize(indices));
    Stream entry = graph_.view(in, view, in.length);
    entry.axis = in.axis;
    return entry;
  }

  Number metadata_entry(size_t input, const std::string& name) const {
    std::vector<std::string> known = field_names(inputs_[input]);
    for (const auto& [own, value] : inputs_[input].meta.entries()) {
      if (!number_in(value)) continue;
      const int64_t* whole = std::get_if<int64_t>(&value);
      if (own == name)
        return Number::constant(whole != nullptr ? integer(*whole)
                                                 : real(*number_in(value), Reg::f64));
      known.push_back(own);
    }
    if (is_cf_attribute(name) || is_fits_scaling(name)) {
      throw InputError{
          fmt::format("'{}' has no field '{}'; `read` applies that attribute itself, unless it has "
                      "unpack: false",
                      names_[input], name)};
    }
    throw InputError{
        fmt::format("'{}' has no field '{}'{}", names_[input], name, suggest(name, known))};
  }

  int new_source() const {
    return kFirstSource + static_cast<int>(sources_.size() + lookups_.size());
  }

  void find_operands(const Formula& part) {
    const bool picks = part.form == Form::subscript ||
                       (part.form == Form::field && part.text != "real" && part.text != "imag");
    const std::optional<size_t> k = input_named(picks ? part.args[0] : part);
    if (!k) {
      for (const Formula& arg : part.args) find_operands(arg);
      return;
    }
    const Stream& in = inputs_[*k];
    Shape indices;
    used_[*k] = true;
    on_grid_[*k] = on_grid_[*k] || !(is_lookup(part, names_) && indexes_frames(in, part));
    if (is_lookup(part, names_)) {
      require_indices(graph_, in, part);
      lookups_.emplace(&part, Operand{in, new_source()});
      for (const Formula& arg : std::span{part.args}.subspan(1)) find_operands(arg);
      return;
    }
    if (part.form == Form::field) {
      const std::vector<std::string> names = field_names(in);
      indices = {std::ranges::find(names, part.text) - names.begin()};
      if (indices[0] == std::ssize(names)) {
        known_.emplace(&part, metadata_entry(*k, part.text));
        return;
      }
    }
    for (size_t arg = 1; arg < part.args.size(); ++arg)
      indices.push_back(whole_constant(part.args[arg], "an index"));
    const int source = sources_.try_emplace({*k, indices}, new_source()).first->second;
    operands_.emplace(&part, Operand{indices.empty() ? in : entry_of(in, indices), source});
  }

  // NumPy would take x[k] to pick frames.
  void explain_lookups(const char* problem) const {
    for (const auto& [part, operand] : lookups_) {
      if (operand.stream.axis != StreamAxis::present || indexes_frames(operand.stream, *part))
        continue;
      throw InputError{
          fmt::format("{}; {}[...] picks within each frame, and take picks whole frames", problem,
                      part->args[0].text)};
    }
  }

  void choose_grid() {
    std::vector<const Stream*> streams;
    for (size_t k = 0; k < inputs_.size(); ++k) {
      if (on_grid_[k] || !used_[k]) streams.push_back(&inputs_[k]);
    }
    const Stream& first = streams.empty() ? inputs_[0] : *streams[0];
    grid_ = {{}, operands_.empty() ? first.frame : Shape{}, first.length, first.axis};
    for (const auto& entry : operands_)
      grid_.frame = broadcast_frames(grid_.frame, entry.second.stream.frame);
    // As in x[index(1) + m], where nothing else has that axis.
    for (const auto& [part, operand] : lookups_) {
      if (grid_.frame.empty() && uses_axes_of_frames(*part)) grid_.frame = operand.stream.frame;
    }
    for (const Stream* in : streams) {
      if (in->axis == StreamAxis::present) {
        grid_.length =
            grid_.axis == in->axis ? graph_.lengths().joined(grid_.length, in->length) : in->length;
      }
      grid_.axis = std::min(grid_.axis, in->axis);
    }
  }

  // What is stretched would be computed again for each place that it meets.
  Stream ready_to_stretch(const Stream& operand, bool repeats) const {
    constexpr double kWorthABuffer = 4;
    constexpr double kWorthAPass = 24;
    const bool is_half = is_inexact(operand.dtype()) && info(operand.dtype()).bits == 16;
    const double cost = Program{std::array{operand.value.re, operand.value.im}}.cost();
    if (repeats ? cost <= kWorthAPass : cost <= kWorthABuffer && !is_half) return operand;
    Stream held = graph_.materialize(is_half ? operand.with(to_float(operand.value)) : operand);
    held.value.dtype = operand.dtype();
    held.backing = is_half ? -1 : held.backing;
    return held;
  }

  Number spread(const Stream& operand) {
    const bool repeats = grid_.axis == StreamAxis::present && operand.axis != StreamAxis::present;
    Stream on_grid = operand;
    if (repeats || operand.frame_size() != grid_.frame_size()) {
      const Access own = Access::dense(operand.frame);
      Access view = Access::dense(grid_.frame);
      view.axes[0].stride = repeats ? 0 : own.axes[0].stride;
      for (size_t k = 1; k < view.axes.size(); ++k) {
        view.axes[k].stride =
            operand.frame.empty() || own.axes[k].size == 1 ? 0 : own.axes[k].stride;
      }
      on_grid = graph_.view(ready_to_stretch(operand, repeats), view, grid_.length);
    }
    grid_.fused.insert(on_grid.fused.begin(), on_grid.fused.end());
    return on_grid.value;
  }

  int grid_axis(const Formula& call) const {
    if (call.args.size() != 1)
      throw InputError{fmt::format("{} takes one argument, the axis", call.text)};
    const int hidden = grid_.axis == StreamAxis::absent ? 1 : 0;
    const int64_t rank = std::ssize(grid_.frame) + 1 - hidden;
    const int64_t axis = whole_constant(call.args[0], "an axis");
    if (axis < -rank || axis >= rank)
      throw InputError{fmt::format("there is no axis {} for {}", axis, call.text)};
    return static_cast<int>((axis + rank) % rank) + hidden;
  }

  // The length of a pipe is counted in an earlier pass.
  Expr size_of_axis(int axis) {
    if (axis > 0) return integer(grid_.frame[axis - 1]);
    if (const std::optional<int64_t> frames = graph_.lengths().known(grid_.length))
      return integer(*frames);
    Stream count =
        fold_all(graph_, {Number::data(DType::int32, integer(1)), {}, grid_.length}, Fold::sum);
    count.axis = StreamAxis::absent;
    return spread(count).re;
  }

  Expr uniform() { return binary(Op::uniform, integer(scalar::mix(seed_ + ++draws_)), index({})); }

  // By the Box-Muller transform.
  Expr normal() {
    const Expr radius = unary(Op::sqrt, integer(-2) * unary(Op::log, integer(1) - uniform()));
    return radius * unary(Op::cos, real(2 * std::numbers::pi, Reg::f64) * uniform());
  }

  // Every walk must get the same random numbers.
  std::optional<Number> resolve(const Formula& part) {
    if (const auto found = known_.find(&part); found != known_.end()) return found->second;
    std::optional<Number> number = built_in(part);
    if (number) known_.emplace(&part, *number);
    return number;
  }

  std::optional<Number> built_in(const Formula& part) {
    if (part.form == Form::name && part.text == "i") {
      if (node_.job.constants.contains("i"))
        throw InputError{"'i' is the position, but also a param; give that another name"};
      return Number::constant(index({}));
    }
    if (part.form != Form::call) return std::nullopt;
    if (part.text == "index") return Number::constant(coordinate(grid_.frame, grid_axis(part)));
    if (part.text == "shape") return Number::constant(size_of_axis(grid_axis(part)));
    if (part.text != "uniform" && part.text != "normal") return std::nullopt;
    if (!part.args.empty())
      throw InputError{fmt::format("{} takes no arguments; scale and shift its result", part.text)};
    return Number::constant(part.text == "uniform" ? uniform() : normal());
  }

  const Node& node_;
  Builder& graph_;
  std::span<const Stream> inputs_;
  std::span<const std::string> names_;
  u64 seed_;
  u64 draws_ = 0;
  std::vector<bool> used_;
  std::vector<bool> on_grid_;  // and not only as a table
  std::map<const Formula*, Operand> lookups_;
  std::map<const Formula*, Operand> operands_;
  std::map<std::pair<size_t, Shape>, int> sources_;
  std::map<const Formula*, Number> known_;
  Stream grid_{};
};

}  // namespace

Stream apply_formula(const Node& node, const Field& formula, std::span<const Stream> inputs,
                     std::span<const std::string> names, int64_t seed) {
  return formula.blame(
      [&] { return apply_formula(node, parse_formula(formula.formula()), inputs, names, seed); });
}

Stream apply_formula(const Node& node, const Formula& formula, std::span<const Stream> inputs,
                     std::span<const std::string> names, int64_t seed) {
  return Elementwise{node, inputs, names, seed}.apply(formula);
}

Key result_dtype_key() {
  std::vector<std::string> names = dtype_names();
  std::erase_if(names, [](const std::string& name) { return is_stored_only(dtype_named(name)); });
  return {"dtype", Key::Takes::choice, "Converts the result to this type.", "", false, names};
}

Stream with_result_dtype(const Node& node, const Stream& result) {
  const std::optional<Field> dtype = node.args.find("dtype");
  return dtype ? dtype->blame([&] { return node.graph.convert(result, dtype->dtype()); }) : result;
}

}  // namespace flowrun
