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
  StrayCheck(Field key, int64_t groups) : key_{std::move(key)}, groups_{groups} {}

  Roles roles() override { return {Order::in_order}; }
  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(strays_); }
  bool rewind() override { return strays_ == 0; }
  void put(int64_t, ConstBytes from) override {
    const auto* counts = reinterpret_cast<const i64*>(from.data());
    strays_ = std::accumulate(counts, counts + from.size() / sizeof(i64), strays_);
  }
  void end(int64_t) override {
    if (strays_ == 0) return;
    key_.refuse(fmt::format(
        "{} label{} outside 0 to {}; raise groups, or leave those frames out with select", strays_,
        strays_ == 1 ? " lies" : "s lie", groups_ - 1));
  }

 private:
  Field key_;
  int64_t groups_;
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

}  // namespace

void add_labels(const Node& node, const Stream& rows, Grouping& grouping) {
  Builder& graph = node.graph;
  const Field key = node.args["group"];
  if (node.inputs.size() < 2) key.refuse(fmt::format("no node is named '{}'", key.text()));
  Stream labels = node.inputs[1];
  if (labels.axis == StreamAxis::absent && !labels.frame.empty()) {
    labels = reshaped(labels, {labels.frame.begin() + 1, labels.frame.end()},
                      graph.lengths().fixed(labels.frame[0]));
  }
  if (is_inexact(labels.dtype()))
    key.refuse(fmt::format("labels must be integers, not {}", name_of(labels.dtype())));
  const int64_t rows_per_frame = rows.frame_size() / grouping.columns;
  if (labels.frame_size() != 1 && (labels.frame != rows.frame || grouping.columns > 1)) {
    key.refuse(fmt::format(
        "expected one label for each frame or, if all axes are reduced, for each element; these "
        "come in frames of {}",
        shape_text(labels.frame)));
  }
  grouping.groups = count_groups(node);
  labels.length = graph.lengths().joined(rows.length, labels.length);

  const Expr label = labels.value.re;
  const Expr is_known = (integer(0) <= label) & (label < integer(grouping.groups));
  // A chunk holds whole runs of labels, and the values that they label.
  const int64_t run = static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 15) * labels.frame_size() / rows.frame_size(), 1, 4096)));
  const Stream strays =
      fold(graph, labels.with(Number::data(DType::boolean, ~is_known)), Fold::sum, {1, run});
  graph.sink(std::make_shared<StrayCheck>(key, grouping.groups), strays);
  labels =
      labels.with(Number::data(DType::int32, where(is_known, cast(label, Reg::i32), integer(-1))));
  grouping.labels = labels.frame_size() == rows_per_frame
                        ? labels
                        : graph.view(labels, {{{0, 1}, {rows_per_frame, 0}}}, labels.length);
}

}  // namespace flowrun
