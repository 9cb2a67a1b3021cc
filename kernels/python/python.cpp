#include "kernels/python/python.hpp"

#include <cmath>

#include "kernels/common/records.hpp"
#include "kernels/common/user_step.hpp"
#include "kernels/ops.hpp"
#include "kernels/python/function_step.hpp"
#include "runtime/expr/formula.hpp"
#include "runtime/io/formats/json_string.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

// Unlike a kernel, a function tells 1.0 from 1.
std::string scalar_json(const Field& field) {
  std::string text = field.text();
  if (text == "true" || text == "false") return text;
  try {
    const double number = field.number();
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
    const Number value = evaluate(parse_formula(field.formula()), {});
    const std::optional<int64_t> whole = whole_number(value);
    return whole && !is_inexact(value.dtype) ? std::to_string(*whole)
                                             : fmt::format("{:.17e}", number);
  } catch (const InputError&) {
    return json_string(text);
  }
}

std::string json_of(const Item& item) {
  if (item.form == Item::Form::null) return "null";
  if (item.form == Item::Form::scalar) return scalar_json({"params", item});
  const bool is_map = item.form == Item::Form::map;
  std::vector<std::string> entries;
  entries.reserve(item.items.size());
  for (size_t k = 0; k < item.items.size(); ++k)
    entries.push_back((is_map ? json_string(item.keys[k].text) + ":" : "") +
                      json_of(item.items[k]));
  return fmt::format("{}{}{}", is_map ? '{' : '[', fmt::join(entries, ","), is_map ? '}' : ']');
}

std::string params_of(const Args& args) {
  return entries_of(args, "params").empty() ? "{}" : json_of(args["params"].item());
}

std::shared_ptr<NodeFunction> read_keys(const Node& node) {
  const Args& args = node.args;
  if (args.has("in") && !args["in"].item().keys.empty())
    args["in"].refuse("a function takes its inputs by position, so give a list");
  // Refused here, since the first call's job has other names for its nodes.
  for (const Stream& in : node.inputs) as_plain_array(node.graph, in, "a function's array");
  auto own = std::make_shared<NodeFunction>();
  own->label = node.label();
  own->arrays = args["arrays"].text();
  own->halo = halo_sides(args);
  if (args.has("batch")) own->batch = args["batch"].integer(1);
  if (args.has("frame")) own->frame = args["frame"].integers(1);
  if (args.has("dtype")) {
    own->dtype = args["dtype"].dtype();
    if (is_stored_only(args["dtype"].dtype())) args["dtype"].refuse("only files hold this type");
  }
  const bool is_ordered = args["ordered"].flag();
  own->user = {.foreign = true,
               .calls = is_ordered ? Calls::ordered : Calls::per_processor,
               .has_effects = is_ordered,
               .borrows_inputs = true,
               .brings_framework = own->arrays != "numpy",
               .reserve = args["reserve"].size()};
  return own;
}

std::shared_ptr<NodeFunction> open(const Node& node, const Interpreter& interpreter) {
  const std::shared_ptr<NodeFunction> own = read_keys(node);
  const Settings& settings = node.job.settings;
  if (own->user.has_effects) {
    require_single_run(settings, "it needs all its frames in order");
    own->scratch = {nullptr, settings.scratch.empty() ? temporary_folder() : settings.scratch};
  }
  const Field name = node.args["function"];
  const FunctionSpec spec{name.text(), node.job.folder, own->arrays, params_of(node.args),
                          own->label};
  own->function = name.blame([&] { return interpreter(spec); });
  for (const std::string& file : own->function.files)
    node.lowering.read_paths.push_back(InputFile::of_code(file));
  if (!own->dtype || !own->frame) find_result_type(node, own);
  return own;
}

Function no_interpreter(const FunctionSpec&) {
  throw InputError{"this program has no Python in it; run the job with: python -m flowrun JOB"};
}

}  // namespace

OpSpec function_op(std::string name, Interpreter interpreter) {
  return {
      std::move(name),
      "Your own Python function, called for each batch of frames. See docs/python.md.",
      Arity::several,
      {{"function", Takes::text,
        "`file.py:name`, relative to the job, or `package.module:name`. From Python, any callable.",
        "", true},
       {"batch", Takes::integer,
        "The frames in each call but the last. By default, flowrun chooses."},
       {"halo", Takes::integers,
        "`[before, after]`: frames that it gets around its own, fewer at the ends."},
       {"dtype", Takes::text, "The result's type. By default, a first call finds it."},
       {"frame", Takes::integers, "The result's frame. By default, a first call finds it."},
       {"arrays",
        Takes::choice,
        "Whose arrays it gets.",
        "numpy",
        false,
        {"numpy", "cupy", "torch", "jax"}},
       {"params", Takes::anything, "A map of its keyword arguments."},
       {"ordered", Takes::flag, "It gets each frame once, in order.", "false"},
       {"reserve", Takes::size,
        "GPU memory that a call allocates, to count against `device_memory`.", "0"}},
      [interpreter = std::move(interpreter)](const Node& node) {
        return applied(node, node.once([&] { return open(node, interpreter); }));
      }};
}

OpSpec python_op() { return function_op("python", no_interpreter); }

}  // namespace flowrun
