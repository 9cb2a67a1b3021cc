#include "kernels/permute/known_length.hpp"

#include "kernels/common/records.hpp"
#include "kernels/fold/fold.hpp"

namespace flowrun {
namespace {

// Which lengths are unknown may change with the caps, so each answer names its question.
using Counts = std::map<std::vector<int64_t>, std::vector<double>>;

Stream with_length(Stream in, int length) {
  in.length = length;
  if (!in.record) return in;
  const auto record = std::make_shared<Fields>(*in.record);
  for (Stream& column : record->columns) column.length = length;
  in.record = record;
  return in;
}

}  // namespace

std::vector<Stream> with_known_lengths(const Node& node, Range inputs) {
  Lengths& lengths = node.graph.lengths();
  std::vector<Stream> all = node.inputs;
  std::vector<int64_t> unknown;
  for (int64_t k = inputs.begin; k < inputs.end; ++k) {
    if (!lengths.known(all[k].length)) unknown.push_back(k);
  }
  if (unknown.empty()) return all;
  const auto count = [unknown](const Node& own) {
    std::vector<Stream> counts;
    for (const int64_t k : unknown) {
      counts.push_back(
          fold_all(own.graph, {Number::constant(integer(1)), {}, own.inputs[k].length}, Fold::sum));
    }
    return stacked(own.graph, counts);
  };
  Counts& answers = *node.once([] { return std::make_shared<Counts>(); });
  if (!answers.contains(unknown))
    answers[unknown] = node.lowering.compute_early(node, "", count).values;
  for (size_t k = 0; k < unknown.size(); ++k) {
    Stream& in = all[unknown[k]];
    const int length = lengths.fixed(static_cast<int64_t>(answers[unknown][k]));
    lengths.joined(in.length, length);  // which fails the job if they come to differ
    in = with_length(in, length);
  }
  return all;
}

}  // namespace flowrun
