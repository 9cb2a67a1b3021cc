// The filter is linear, so a block's last state is what its input alone would leave, plus what
// remains of its first state. One step finds the former for all blocks at once, the host chains
// them, and another step filters each block from its true first state.
#include <bit>
#include <cmath>

#include "kernels/common/coefficients.hpp"
#include "kernels/common/lags.hpp"
#include "kernels/iir/chain.hpp"
#include "kernels/iir/design.hpp"
#include "kernels/iir/odd_ends.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

using Task = IirShape::Task;
using Way = IirShape::Way;

constexpr int64_t kMostSections = 64;

std::vector<Section> designed(const Node& node, const Field& field, int axis) {
  const Scale scale = node.in().meta.axis(axis);
  if (!node.args.has("rate") && !scale.is_time())
    field.refuse("the sample rate along this axis isn't known; give `rate`");
  const double nyquist =
      (node.args.has("rate") ? positive_number(node.args["rate"]) : std::abs(scale.rate())) / 2;
  if (field.item().find("notch") != nullptr) {
    static const std::vector<Key> kKeys{{"notch", Takes::anything, "", "", true},
                                        {"q", Takes::anything, "", "", true}};
    const Args design{field.item(), "sos", kKeys};
    const double frequency = fraction_of_nyquist(design["notch"], nyquist);
    const double quality = positive_number(design["q"]);
    if (frequency >= quality)
      design["q"].refuse("the notch would be wider than the whole spectrum");
    return {notch(frequency, quality)};
  }
  static const std::vector<Key> kKeys =
      with_passband_keys({{"butter", Takes::integer, "", "", true}});
  const Args design{field.item(), "sos", kKeys};
  return butterworth(static_cast<int>(design["butter"].integer(1, kMostSections)),
                     passband_of(field, design, nyquist));
}

std::vector<Section> sections_of(const Node& node, int axis) {
  const Field field = node.args["sos"];
  if (field.item().form == Item::Form::map) return designed(node, field, axis);
  if (node.args.has("rate"))
    node.args["rate"].refuse("only a design, such as {butter: 4, lowpass: 300}, uses it");
  const Coefficients sos = read_coefficients(node, field);
  if (sos.shape.empty() || sos.shape.size() > 2 || sos.shape.back() != 6 || !sos.im.empty())
    field.refuse("expected rows of six real numbers, [b0, b1, b2, a0, a1, a2]");
  if (std::ssize(sos.re) > 6 * kMostSections)
    field.refuse(
        fmt::format("there may be {} sections; split them between two nodes", kMostSections));
  std::vector<Section> sections;
  for (size_t k = 0; k < sos.re.size(); k += 6) {
    const double* row = &sos.re[k];
    const double a0 = row[3];
    if (a0 == 0) field.refuse("a0, the fourth number of a section, can't be zero");
    sections.push_back({row[0] / a0, row[1] / a0, row[2] / a0, row[4] / a0, row[5] / a0});
  }
  return sections;
}

// This fixes the rounding, so it depends on nothing but the shapes. The host's work for each block
// grows with the square of the sections.
int64_t block_for(int64_t sections, int64_t columns) {
  const int64_t longest = std::clamp<int64_t>(256 * sections, 512, 2048);
  return static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 16) / columns, std::min<int64_t>(16 * sections, 64), longest)));
}

Stream filtered(Builder& graph, const Stream& stream, std::span<const Section> sections, int axis,
                Way way) {
  const int64_t count = std::ssize(sections);
  const Stream table = graph.table({&sections[0].b0, 5 * sections.size()}, Reg::f64, {count, 5});
  const int64_t columns = elements_after(stream.frame, axis);
  const StreamType type{stream.dtype(), stream.frame, stream.length};
  if (axis > 0) {
    const IirShape shape{Task::whole, way, count, columns, stream.frame[axis - 1]};
    return graph.step(make_iir_step(graph, shape, stream, table), type);
  }
  const Stream in = graph.cache_if_costly(stream);
  IirShape shape{Task::ends, way, count, columns, block_for(count, columns)};
  // Forward, nothing needs the state after a short last block.
  const int blocks = shape.is_backward()
                         ? graph.lengths().scaled(in.length, 1, shape.block)
                         : graph.lengths().derived(in.length, [block = shape.block](Extent rows) {
                             return Extent{rows.count / block, rows.final};
                           });
  const Stream ends = graph.step(make_iir_step(graph, shape, in, table),
                                 {DType::float64, {shape.state_values()}, blocks});
  const Stream states = chained(graph, ends, shape, sections);
  shape.task = Task::continued;
  return graph.step(make_iir_step(graph, shape, in, table, &states), type);
}

// scipy.signal.sosfiltfilt, which extends each end by three times the filter's length.
Stream filtered_both_ways(Builder& graph, const Stream& in, std::span<const Section> sections,
                          int axis) {
  const int64_t first_order = std::min(std::ranges::count(sections, 0, &Section::b2),
                                       std::ranges::count(sections, 0, &Section::a2));
  const int64_t width = 3 * (2 * std::ssize(sections) + 1 - first_order);
  Stream out = with_odd_ends(graph, in, axis, width);
  for (const Way way : {Way::forward, Way::backward})
    out = filtered(graph, out, sections, axis, way);
  return box_at(graph, out, width * elements_after(out.frame, axis), in.frame, in.length);
}

bool is_stable(const Section& section) {
  return section.a2 < 1 && std::abs(section.a1) < 1 + section.a2;
}

Stream iir(const Node& node, Stream in) {
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  const std::vector<Section> sections = sections_of(node, axis);
  const bool has_zero_phase = node.args["zero_phase"].flag();
  if (has_zero_phase && !std::ranges::all_of(sections, is_stable))
    node.args["zero_phase"].refuse(
        "this needs a stable filter, with its poles within the unit circle");
  if (in.dtype() != to_float(in.value).dtype) in = in.with(to_float(in.value));
  node.keep_axes();
  return by_parts(in, [&](const Stream& part) {
    return has_zero_phase ? filtered_both_ways(node.graph, part, sections, axis)
                          : filtered(node.graph, part, sections, axis, Way::from_rest);
  });
}

}  // namespace

OpSpec iir_op() {
  return {"iir",
          "`scipy.signal.sosfilt(sos, x, axis)`, computed in `float64`.",
          Arity::one,
          {{"sos", Takes::anything,
            "Up to 64 rows of `[b0, b1, b2, a0, a1, a2]`, as lists, or a .npy or text file. "
            "`{butter: 4, band: [300, 6000]}` designs a Butterworth filter of that order, likewise "
            "with `lowpass`, `highpass` or `stop`. `{notch: 50, q: 30}` is `iirnotch`.",
            "", true},
           {"rate", Takes::anything,
            "The sample rate, in the units of a design's frequencies. By default the axis's own, "
            "in Hz."},
           {"zero_phase", Takes::flag, "Filters forward and then backward, as `sosfiltfilt` does.",
            "false"},
           {"axis", Takes::integer, "The axis to filter along.", "0"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(), [&](const Stream& in) { return iir(node, in); });
          }};
}

}  // namespace flowrun
