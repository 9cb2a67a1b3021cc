#include "kernels/common/user_step.hpp"

#include "runtime/expr/formula.hpp"

namespace flowrun {

UserStep::UserStep(Builder& graph, std::span<const Stream> streams, const Halo& halo, Result result)
    : halo_{halo}, result_{std::move(result)} {
  const Stream& longest = *std::ranges::min_element(streams, {}, &Stream::axis);
  length_ = longest.length;
  axis_ = longest.axis;
  granule = times(elements(result_.frame), result_.frames_per_input);
  user.foreign = true;
  hints.cost = 20;
  for (const Stream& in : streams) {
    if (axis_ == StreamAxis::present && in.axis != axis_) {
      add_table(graph, in);
      continue;
    }
    const int64_t size = in.frame_size();
    length_ = graph.lengths().joined(length_, in.length);
    operands_.push_back({in.dtype(), size, false});
    inputs.push_back(graph.input(with_halo(graph, in, halo),
                                 {granule, size, 0, times(halo.frames() + 1, size)}));
  }
}

void UserStep::add_table(Builder& graph, const Stream& table) {
  operands_.push_back({table.dtype(), table.frame_size(), true});
  inputs.push_back(graph.input(table, Reach::whole(table.frame_size())));
}

Stream UserStep::add(const Node& node, const std::shared_ptr<UserStep>& step) {
  Builder& graph = node.graph;
  const auto& [dtype, frame, frames_per_input] = step->result_;
  Stream out =
      graph.step(step, {dtype, frame, graph.lengths().scaled(step->length_, frames_per_input)});
  const bool keeps_frames = !step->variable && frames_per_input == 1;
  describe_users_result(node, out, keeps_frames ? std::optional{step->axis_} : std::nullopt);
  if (step->variable) node.result_meta.forget_start();
  return out;
}

void describe_users_result(const Node& node, Stream& out, std::optional<StreamAxis> kept_axis) {
  out.value.resolution = out.value.known_resolution();  // the code may make anything
  if (kept_axis) out.axis = *kept_axis;
  // Axes are taken to mean the same for as long as their sizes do.
  if (kept_axis == node.in().axis) {
    node.keep_axes();
    if (out.frame != node.in().frame)
      node.result_meta.axes.resize(out.axis == StreamAxis::absent ? 0 : 1);
  }
  node.result_meta.forget_tuning();  // the code may be a mixer
}

std::vector<const void*> UserStep::input_pointers(const Launch& launch) const {
  std::vector<const void*> pointers;
  for (size_t k = 0; k < operands_.size(); ++k) {
    const auto& [dtype, frame_size, resident] = operands_[k];
    const int64_t frame = resident ? 0 : input_frames(launch).begin + halo_.before;
    pointers.push_back(launch.in[k].data +
                       bytes_of(dtype, frame * frame_size - launch.in[k].begin));
  }
  return pointers;
}

Key user_params_key() {
  return {"params", Key::Takes::anything, "A map of names to numbers, truth values or text."};
}

std::vector<std::pair<std::string, Field>> entries_of(const Args& args, const std::string& key) {
  std::vector<std::pair<std::string, Field>> entries;
  if (!args.has(key)) return entries;
  const Item map = args[key].item();
  if (map.form != Item::Form::map) args[key].refuse("expected a map, as in {name: value}");
  for (size_t k = 0; k < map.keys.size(); ++k)
    entries.emplace_back(map.keys[k].text, Field{map.keys[k].text, map.items[k]});
  return entries;
}

std::vector<UserParam> user_params(const Args& args) {
  std::vector<UserParam> params;
  for (const auto& [name, field] : entries_of(args, "params")) {
    UserParam& param = params.emplace_back(name, field.text());
    if (param.text == "true" || param.text == "false") {
      param.value = field.flag();
      continue;
    }
    try {
      param.value = field.number();
      if (const auto whole = whole_number(evaluate(parse_formula(field.formula()), {})))
        param.value = *whole;
    } catch (const InputError&) {
      continue;  // it is text, or a number that only YAML can spell
    }
  }
  return params;
}

void require_cuda(const Node& node, const std::string& reason) {
  if (node.graph.site().place == Place::cuda) return node.graph.keep_off_cpu();
  if (node.job.settings.place || node.args.has("device"))
    throw InputError{reason + ", so it runs only on a GPU; set device to cuda"};
  node.graph.require_cuda();
}

}  // namespace flowrun
