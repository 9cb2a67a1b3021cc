#include "kernels/reduce/labels.hpp"

#include <bit>
#include <numeric>

#include "kernels/common/views.hpp"

namespace flowrun {
namespace {

constexpr int64_t kMostGroups = 1 << 24;

// Takes counts of the labels that are out of range.
class StrayCheck final : public Sink {
 public:
  StrayCheck(Field key, std::string problem) : key_{std::move(key)}, problem_{std::move(problem)} {}

  Roles roles() override { return {Order::in_order}; }
  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(strays_); }
  bool rewind() override { return strays_ == 0; }
  void put(int64_t, ConstBytes from) override {
    const std::span counts{reinterpret_cast<const i64*>(from.data()), from.size() / sizeof(i64)};
    strays_ = std::accumulate(counts.begin(), counts.end(), strays_);
  }
  void end(int64_t) override {
    if (strays_ == 0) return;
    key_.refuse(fmt::format("{} label{} {}", strays_, strays_ == 1 ? " lies" : "s lie", problem_));
  }

 private:
  Field key_;
  std::string problem_;
  i64 strays_ = 0;
};

int64_t count_groups(const Node& node) {
  if (node.args.has("groups")) return node.args["groups"].integer(1, kMostGroups);
  const Field key = node.args["group"];
  const double last =
      node.early(key,
                 [](const Node& labels) { return fold_all(labels.graph, labels.in(), Fold::max); })
          .values[0];
  if (last >= kMostGroups) key.refuse(fmt::format("labels must be less than {}", kMostGroups));
  return std::max<int64_t>(static_cast<int64_t>(last) + 1, 1);
}

const Stream& given_labels(const Node& node) {
  const Field key = node.args["group"];
  if (node.inputs.size() < 2) key.refuse(fmt::format("no node is named '{}'", key.text()));
  const Stream& labels = node.inputs[1];
  if (is_inexact(labels.dtype()))
    key.refuse(fmt::format("labels must be integers, not {}", name_of(labels.dtype())));
  return labels;
}

// As int32, with -1 for those that aren't from 0 to `groups`. The job fails if there are any, but
// for negative ones that it `leaves_out`. `values` is how many each label has.
Stream checked(const Node& node, const Stream& labels, int64_t groups, int64_t values,
               bool leaves_out) {
  const Expr label = labels.value.re;
  const Expr is_low_enough = label < integer(groups);
  const Expr is_known = (integer(0) <= label) & is_low_enough;
  // A chunk holds whole runs of labels, and the values that they label.
  const auto run =
      static_cast<int64_t>(std::bit_floor<u64>(std::clamp<int64_t>((1 << 15) / values, 1, 4096)));
  const Number strays = Number::data(DType::boolean, ~(leaves_out ? is_low_enough : is_known));
  const std::string problem =
      fmt::format("outside 0 to {}; raise groups, or leave those {}", groups - 1,
                  leaves_out ? "out with a negative label" : "frames out with select");
  node.graph.sink(std::make_shared<StrayCheck>(node.args["group"], problem),
                  fold(node.graph, labels.with(strays), Fold::sum, {1, run}));
  return labels.with(
      Number::data(DType::int32, where(is_known, cast(label, Reg::i32), integer(-1))));
}

}  // namespace

void add_labels(const Node& node, const Stream& rows, Grouping& grouping) {
  Builder& graph = node.graph;
  const Field key = node.args["group"];
  Stream labels = as_stream(graph, given_labels(node));
  const int64_t rows_per_frame = rows.frame_size() / grouping.columns;
  if (labels.frame_size() != 1 && (labels.frame != rows.frame || grouping.columns > 1)) {
    key.refuse(fmt::format(
        "expected one label for each frame or, if all axes are reduced, for each element; these "
        "come in frames of {}",
        shape_text(labels.frame)));
  }
  grouping.groups = count_groups(node);
  labels.length = graph.lengths().joined(rows.length, labels.length);
  labels = checked(node, labels, grouping.groups, rows.frame_size() / labels.frame_size(), false);
  grouping.labels = labels.frame_size() == rows_per_frame
                        ? labels
                        : graph.view(labels, {{{0, 1}, {rows_per_frame, 0}}}, labels.length);
}

void add_labels_within_frames(const Node& node, const Stream& rows, const Shape& reduced,
                              Grouping& grouping) {
  Builder& graph = node.graph;
  Stream labels = given_labels(node);
  const bool is_stream = labels.axis == StreamAxis::present;
  const int64_t frames = graph.lengths().known(labels.length).value_or(-1);
  const bool has_each_element = grouping.columns == 1 && labels.frame == node.in().frame;
  const bool is_one_array = is_stream && concat({frames}, labels.frame) == reduced;
  if (!is_one_array && labels.frame != reduced && !(is_stream && has_each_element)) {
    node.args["group"].refuse(fmt::format(
        "expected labels of shape {}, for all frames or for each; these come in frames of {}",
        shape_text(reduced), shape_text(labels.frame)));
  }
  grouping.groups = count_groups(node);
  if (is_one_array || !is_stream) {
    labels = reshaped(labels, {grouping.period}, graph.lengths().fixed(1));
    labels.axis = StreamAxis::absent;
    grouping.labels = checked(node, labels, grouping.groups, 1, true);
    return;
  }
  labels.length = graph.lengths().joined(rows.length, labels.length);
  const int64_t size = labels.frame_size();
  const int64_t repeats = rows.frame_size() / grouping.columns / size;
  grouping.labels =
      graph.view(checked(node, labels, grouping.groups, rows.frame_size() / size, true),
                 {{{0, size}, {repeats, 0}, {size, 1}}}, labels.length);
}

Expr label_of_each(Builder& graph, const Grouping& grouping) {
  const Stream& labels = *grouping.labels;
  Access view{{{0, 1}, {grouping.columns, 0}}};
  if (labels.axis == StreamAxis::absent)
    view = {{{0, 0}, {grouping.period, 1}, {grouping.columns, 0}}};
  return graph.view(graph.materialize(labels), view, labels.length).value.re;
}

}  // namespace flowrun
