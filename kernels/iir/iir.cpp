// The filter is linear, so a block's last state is what its input alone would leave, plus what
// remains of its first state. One step finds the former for all blocks at once, the host chains
// them, and another step filters each block from its true first state.
#include <bit>
#include <cmath>

#include "kernels/common/coefficients.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/views.hpp"
#include "kernels/iir/iir_step.hpp"
#include "kernels/iir/section.hpp"
#include "kernels/ops.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using Task = IirShape::Task;

constexpr int64_t kMostSections = 64;

std::vector<Section> sections_of(const Node& node) {
  const Field field = node.args["sos"];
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

// Row k is what a block of silence leaves of a state that is 1 at k.
std::vector<double> decay_over(std::span<const Section> sections, int64_t block) {
  std::vector<double> matrix;
  for (size_t one = 0; one < 2 * sections.size(); ++one) {
    std::vector<long double> z(2 * sections.size());
    z[one] = 1;
    for (int64_t row = 0; row < block; ++row) {
      long double y = 0;
      for (size_t k = one / 2; k < sections.size(); ++k)
        y = sections[k].next(y, z[2 * k], z[2 * k + 1]);
    }
    for (const long double value : z) matrix.push_back(static_cast<double>(value));
  }
  return matrix;
}

class Chainer final : public SerialHostStage {
 public:
  Chainer(const IirShape& shape, std::vector<Section> sections)
      : shape_{shape}, sections_{std::move(sections)} {}

  bool can_resume() const override { return true; }
  bool rewind() override {
    last_.clear();
    return true;
  }
  void archive(Archive& archive) override { archive(last_); }

  // Its last state, and those that it works on.
  static int64_t memory(const IirShape& shape) { return 16 * shape.state_values(); }

  void put(ConstBytes from, Store& to) override {
    const auto most = static_cast<size_t>(round_up(128 * KiB, 8 * shape_.state_values()));
    for (size_t at = 0; at < from.size(); at += most)
      chain(from.subspan(at, std::min(most, from.size() - at)), to);
  }

 private:
  void chain(ConstBytes from, Store& to) {
    const int64_t size = shape_.state_values();
    if (decay_.empty()) decay_ = decay_over(sections_, shape_.block);
    last_.resize(size);
    states_.resize(from.size() / sizeof(double));
    const auto* ends = reinterpret_cast<const double*>(from.data());
    share_columns(shape_.columns, std::ssize(states_) / shape_.columns, [&](Range strip) {
      const auto copy = [&](const double* state, double* into) {
        for (int64_t at = strip.begin; at < size; at += shape_.columns)
          std::copy_n(state + at, strip.size(), into + at);
      };
      const double* before = last_.data();
      for (int64_t at = 0; at < std::ssize(states_); at += size) {
        copy(ends + at, &states_[at]);
        add_remains(before, &states_[at], strip);
        before = &states_[at];
      }
      if (!states_.empty()) copy(before, last_.data());
    });
    to.append({reinterpret_cast<const u8*>(states_.data()), from.size()});
  }

  // A section's state reaches only itself and later ones. Rest stays rest, also if the filter is
  // so unstable that the matrix has overflowed.
  void add_remains(const double* __restrict first, double* __restrict last, Range strip) const {
    const int64_t count = 2 * shape_.sections;
    const int64_t columns = shape_.columns;
    for (int64_t from = 0; from < count; ++from) {
      for (int64_t to = round_down(from, 2); to < count; ++to) {
        const double share = decay_[from * count + to];
        for (int64_t k = strip.begin; k < strip.end; ++k) {
          const double value = first[from * columns + k];
          last[to * columns + k] += value == 0 ? 0 : share * value;
        }
      }
    }
  }

  IirShape shape_;
  std::vector<Section> sections_;
  std::vector<double> decay_;
  std::vector<double> last_;
  std::vector<double> states_;
};

// This fixes the rounding, so it depends on nothing but the shapes. The host's work for each block
// grows with the square of the sections.
int64_t block_for(int64_t sections, int64_t columns) {
  const int64_t longest = std::clamp<int64_t>(256 * sections, 512, 2048);
  return static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 16) / columns, std::min<int64_t>(16 * sections, 64), longest)));
}

Stream filtered(Builder& graph, const Stream& stream, const std::vector<Section>& sections,
                int axis) {
  const int64_t count = std::ssize(sections);
  const Stream table = graph.table({&sections[0].b0, 5 * sections.size()}, Reg::f64, {count, 5});
  const int64_t columns = elements(std::span{stream.frame}.subspan(axis));
  const StreamType type{stream.dtype(), stream.frame, stream.length};
  if (axis > 0) {
    const IirShape shape{Task::whole, count, columns, stream.frame[axis - 1]};
    return graph.step(make_iir_step(graph, shape, stream, table), type);
  }
  const Stream in = graph.cache_if_costly(stream);
  IirShape shape{Task::ends, count, columns, block_for(count, columns)};
  const int blocks = graph.lengths().derived(in.length, [block = shape.block](Extent rows) {
    return Extent{rows.count / block, rows.final};
  });
  const StreamType of_states{DType::float64, {shape.state_values()}, blocks};
  graph.reserve_host(Chainer::memory(shape));
  const Stream states =
      graph.through_host(graph.step(make_iir_step(graph, shape, in, table), of_states),
                         std::make_shared<Chainer>(shape, sections), of_states);
  shape.task = Task::continued;
  return graph.step(make_iir_step(graph, shape, in, table, &states), type);
}

Stream iir(const Node& node, Stream in) {
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  const std::vector<Section> sections = sections_of(node);
  if (in.dtype() != to_float(in.value).dtype) in = in.with(to_float(in.value));
  node.keep_axes();
  return by_parts(in,
                  [&](const Stream& part) { return filtered(node.graph, part, sections, axis); });
}

}  // namespace

OpSpec iir_op() {
  return {
      "iir",
      "`scipy.signal.sosfilt(sos, x, axis)`, computed in `float64`.",
      Arity::one,
      {{"sos", Takes::anything,
        "Up to 64 rows of `[b0, b1, b2, a0, a1, a2]`, as lists, or a .npy or text file.", "", true},
       {"axis", Takes::integer, "The axis to filter along.", "0"}},
      [](const Node& node) {
        return on_array(node.graph, node.in(), [&](const Stream& in) { return iir(node, in); });
      }};
}

}  // namespace flowrun
