// A line within a frame is searched in its chunk, and axis 0 as it streams by. Where the one is too
// long or the other too wide, the array is transposed. Most of a line is sorted instead.
#include "kernels/common/lookup.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/sort/rows.hpp"
#include "kernels/top/best.hpp"

namespace flowrun {
namespace {

class Top {
 public:
  Top(const Node& node, const Stream& in)
      : node_{node},
        graph_{node.graph},
        axis_{axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta)},
        smallest_{node.args["smallest"].flag()},
        indices_{node.args["indices"].flag()},
        in_{in},
        count_{std::min(node.args["k"].integer(1), size().value_or(kMaxElements))} {}

  Stream result() {
    if (is_complex(in_.dtype()))
      throw InputError{"complex numbers have no order; take abs(x) first"};
    describe_sorted(node_, axis_, indices_);
    const Way way = choose_way();
    if (way == Way::by_sorting)
      return sorted_along(graph_, in_, axis_, {!smallest_, indices_, count_});
    const std::string work = fmt::format("top {} {} {}", axis_, count_, smallest_);
    return decoded(graph_.shared(node_.in(), work, [&] { return entries(way); }));
  }

 private:
  enum class Way : std::uint8_t { as_it_lies, on_axis_0, on_the_last_axis, by_sorting };

  std::optional<int64_t> size() const {
    return axis_ > 0 ? in_.frame[axis_ - 1] : graph_.lengths().known(in_.length);
  }

  // A GPU gives a line only one thread.
  bool suits_a_step(int64_t size) const {
    const bool on_cpu = graph_.site().place == Place::cpu;
    return count_ <= std::max<int64_t>(64, on_cpu ? size / 64 : 0) && (on_cpu || size <= 4096) &&
           can_sort_in_a_chunk(graph_, size);
  }

  bool suits_a_stream(int64_t columns) const {
    constexpr int64_t kAlwaysHeld = 4096;
    const double held =
        sizeof(top::Entry) * static_cast<double>(count_) * static_cast<double>(columns);
    return held <= static_cast<double>(std::max(kAlwaysHeld, graph_.site().grain.room.host / 8));
  }

  Way choose_way() {
    if (count_ == 0) return Way::by_sorting;
    if (axis_ > 0 && !is_too_long_to_hold(graph_, in_, axis_, *size()))
      return suits_a_step(*size()) ? Way::as_it_lies : Way::by_sorting;
    // The first rows all go into the heaps, which one thread keeps.
    const bool is_squat = size() && *size() < 256 * count_ && in_.frame_size() > 4096;
    if (axis_ == 0 && !is_squat && suits_a_stream(in_.frame_size())) return Way::as_it_lies;
    if (axis_ == 0 && in_.frame_size() == 1) return Way::by_sorting;
    in_ = as_stream(graph_, with_known_length(node_));
    const int64_t all = graph_.lengths().guess(in_.length) * in_.frame_size();
    if (all == 0) return Way::by_sorting;
    count_ = std::min(count_, *size());
    if (suits_a_step(*size())) return Way::on_the_last_axis;
    return suits_a_stream(all / *size()) ? Way::on_axis_0 : Way::by_sorting;
  }

  DType searched_dtype() const {
    return in_.dtype() == DType::bfloat16 ? DType::float32 : in_.dtype();
  }

  // The result's shape with an axis more, for the two words of each entry.
  Stream entries(Way way) const {
    const Stream values = searched_dtype() == in_.dtype() ? in_ : in_.with(to_float(in_.value));
    const int axis = way == Way::as_it_lies  ? axis_
                     : way == Way::on_axis_0 ? 0
                                             : static_cast<int>(in_.frame.size());
    const Stream turned = moved_axis(graph_, values, axis_, axis);
    const top::Search search{values.dtype(), coding_of(values.dtype(), !smallest_),
                             elements_after(turned.frame, axis), count_};
    Shape frame = concat(turned.frame, Shape{2});
    if (axis == 0) {
      const Stream best = top::best_of_stream(graph_, turned, search);
      return moved_axis(graph_, reshaped(best, frame, best.length), axis, axis_);
    }
    const int64_t rows = std::exchange(frame[axis - 1], count_);
    const Stream best = top::best_of_pieces(graph_, turned, search, rows, true);
    return moved_axis(graph_, reshaped(best, frame, turned.length), axis, axis_);
  }

  Stream decoded(const Stream& entries) const {
    const Stream words = graph_.view(entries, {{{0, 2}}, indices_ ? 1 : 0}, entries.length);
    Number number = in_.value.with_parts(stored_value(words.value.re, searched_dtype()), {});
    if (indices_) {
      number = Number::data(DType::int64, cast(words.value.re, Reg::i64));
      number.resolution = {0, kMaxElements, 1};
    }
    return reshaped(words.with(number), {entries.frame.begin(), entries.frame.end() - 1},
                    entries.length);
  }

  const Node& node_;
  Builder& graph_;
  int axis_;
  bool smallest_;
  bool indices_;
  Stream in_;
  int64_t count_;
};

}  // namespace

OpSpec top_op() {
  return {
      "top",
      "The `k` greatest along an axis, greatest first. The earlier wins a tie, and NaN ranks last.",
      Arity::one,
      {{"k", Takes::integer, "How many, or all if there are fewer.", "", true},
       {"axis", Takes::integer, "The axis to search.", "0"},
       {"smallest", Takes::flag, "The least instead, least first.", "false"},
       {"indices", Takes::flag,
        "Gives their places. Two nodes that differ only in this share their work.", "false"}},
      [](const Node& node) {
        return on_array(node.graph, node.in(),
                        [&](const Stream& in) { return Top{node, in}.result(); });
      }};
}

}  // namespace flowrun
