// NumPy's rules for `a @ b`, and the choice of a way to compute it.
#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/fold.hpp"
#include "kernels/matmul/mapped.hpp"
#include "kernels/matmul/tiled.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

Arithmetic arithmetic_of(const Node& node) {
  const Number& a = node.inputs[0].value;
  const Number& b = node.inputs[1].value;
  const bool halves = a.dtype == b.dtype && info(a.dtype).bits == 16 && is_inexact(a.dtype);
  const int bits = 8 * size_of(common_precision(a, b));
  const DType dtype = halves         ? a.dtype
                      : a.im || b.im ? dtype_of(Kind::complex, 2 * bits)
                                     : dtype_of(Kind::real, bits);
  return {dtype, node.args["precision"].text() == "tf32" && bits == 32 && !halves};
}

// The array with its first axis as the stream's.
Stream as_array(Builder& graph, const Stream& in, bool is_its_frame) {
  if (!is_its_frame) return reshaped(in, in.frame, in.length);
  if (in.frame.empty()) throw InputError{"matmul takes no scalars; multiply with expr"};
  return reshaped(in, {in.frame.begin() + 1, in.frame.end()}, graph.lengths().fixed(in.frame[0]));
}

class Matmul {
 public:
  Matmul(const Node& node, Stream a, Stream b)
      : graph_{node.graph},
        arithmetic_{arithmetic_of(node)},
        a_{std::move(a)},
        b_{std::move(b)},
        a_transposes_{node.inputs[0].transposes} {}

  Stream result() {
    const Stream sums = b_.frame.size() > 1 ? of_stacks()
                        : a_.frame.empty()  ? of_vector()
                                            : of_rows();
    return as_factor(graph_, sums, arithmetic_);
  }

 private:
  std::optional<int64_t> frames(const Stream& in) const {
    return graph_.lengths().known(in.length);
  }

  std::string mismatch(const std::string& problem) const {
    const auto text = [&](const Stream& in) {
      std::string sizes = frames(in) ? std::to_string(*frames(in)) : "?";
      for (const int64_t size : in.frame) sizes += fmt::format(", {}", size);
      return sizes;
    };
    return fmt::format("can't multiply [{}] by [{}]: {}", text(a_), text(b_), problem);
  }

  // A pipe's length is checked when it ends.
  void require_inner_size(int length, int64_t size) const {
    graph_.lengths().derived(length, [size, text = mismatch("the inner sizes differ")](Extent in) {
      if (in.final && in.count != size)
        throw InputError{fmt::format("{} ({} and {})", text, size, in.count)};
      return in;
    });
  }

  Stream sum_of_frames(const Stream& terms) const {
    return by_parts(terms, [&](const Stream& part) {
      return fold(graph_, part, Fold::sum, {terms.frame_size()});
    });
  }

  // Both factors run along the stream, so this is a weighted sum of b's frames.
  Stream of_vector() const {
    if (frames(a_)) require_inner_size(b_.length, *frames(a_));
    const int length = graph_.lengths().joined(a_.length, b_.length);
    Access each = Access::dense(b_.frame);
    for (Access::Axis& axis : each.axes) axis.stride = 0;
    each.axes[0].stride = 1;
    const auto precise = [&](const Stream& in) { return graph_.convert(in, arithmetic_.sums()); };
    const Stream weights = precise(graph_.view(a_, each, length));
    Stream terms = weights.with(apply_binary("*", weights.value, precise(b_).value));
    terms.fused.insert(b_.fused.begin(), b_.fused.end());
    Stream sums = sum_of_frames(terms);
    sums.frame = b_.frame;
    sums.axis = StreamAxis::absent;
    return sums;
  }

  // Every row of a meets the one matrix or vector b.
  Stream of_rows() const {
    constexpr int64_t kQuickToLoad = 4 * MiB;
    constexpr int64_t kManyRows = 2048;
    const int64_t k = a_.frame.back();
    const int64_t n = b_.frame_size();
    const int64_t m = graph_.lengths().guess(a_.length) * (a_.frame_size() / k);
    require_inner_size(b_.length, k);
    const Shape frame = concat({a_.frame.begin(), a_.frame.end() - 1}, b_.frame);
    const int64_t room = room_for_tiles(graph_.site(), 0.25);
    if (const int64_t depth = a_transposes_ ? run_depth(m, k, n, room) : 0; depth > 0) {
      const Stream products =
          products_of_runs(graph_, arithmetic_, {m, depth, n}, a_transposes_->matrix, b_);
      return reshaped(sum_of_frames(products), frame, a_.length);
    }
    const int64_t b_bytes = bytes_of(arithmetic_.dtype, times(k, n));
    const int64_t row_bytes = bytes_of(arithmetic_.sums(), k + n);
    const bool fits =
        b_bytes + 8 * row_bytes <= room - room / 4 && std::max(k, n) <= Product::kLargestSize;
    // Loading b overlaps with nothing, so enough rows must follow.
    if (frames(a_) == 0 || (fits && (b_bytes <= kQuickToLoad || m >= kManyRows || !frames(a_)))) {
      return mapped_products(graph_, arithmetic_, {1, k, n}, {a_, false}, {b_, true},
                             {arithmetic_.sums(), frame, a_.length});
    }
    // Blocks are padded with zero bytes, which in cuint8 aren't zeros. One factor's must be.
    const auto is_off_centre = [&](const Stream& in) {
      return in.backing >= 0 && graph_.origin(in).dtype == DType::cuint8;
    };
    const Stream b = is_off_centre(a_) && is_off_centre(b_) ? graph_.materialize(b_) : b_;
    if (const int64_t depth = slice_depth(m, k, n, room); depth > 0) {
      return reshaped(sum_of_frames(partial_products(graph_, arithmetic_, a_, b, {m, depth, n})),
                      frame, a_.length);
    }
    return tiled_product(graph_, arithmetic_, a_, b, frame);
  }

  // If a is the transpose of a stream, both factors run along k, and the product is a sum over runs
  // of their frames. Each run must be far larger than its product. Zero if none that large would
  // fit.
  int64_t run_depth(int64_t m, int64_t k, int64_t n, int64_t room) const {
    constexpr int64_t kRuns = 16;
    constexpr int64_t kLargestRun = 256 * MiB;
    constexpr int64_t kWorthALaunch = 256 * KiB;  // in elements
    const int64_t most =
        std::min(room / kRuns, kLargestRun) / bytes_of(arithmetic_.sums(), 1) / (m + n);
    if (most == 0) return 0;
    const int64_t least = 4 * ceil_div(m * n, m + n);
    if (least > std::min(most, k)) return 0;
    const int64_t wanted = std::max(8 * least, kWorthALaunch / (m + n));
    const int64_t depth = std::min({most, wanted, std::max(least, ceil_div(k, kRuns))});
    return depth >= 64 ? round_down(depth, 16) : depth;
  }

  // A small result is one tile, which would leave all the work to one chunk. Slices of the inner
  // axis do better if there are many, each far larger than its product. Zero if they don't.
  int64_t slice_depth(int64_t m, int64_t k, int64_t n, int64_t room) const {
    constexpr int64_t kSlices = 16;
    if (!frames(a_) || std::max(m, n) > k) return 0;
    const int64_t size = bytes_of(arithmetic_.sums(), 1);
    const int64_t most = std::min(k, room / size / (m + n)) / kSlices;
    const int64_t least = 8 * std::min(m, n);
    const int64_t for_runs = static_cast<int64_t>(4 * cost_of_a_run(graph_, a_)) / size;
    const int64_t depth = std::min(most, std::max({least, for_runs, 64 * KiB / (m + n)}));
    return depth < least ? 0 : depth >= 64 ? round_down(depth, 16) : depth;
  }

  // The sizes of all the axes of an array of `rank` axes. An unknown length is -1.
  Shape shape_of(const Stream& in, size_t rank) const {
    if (!frames(in) && in.frame.size() + 1 < rank) {
      throw InputError{mismatch(
          "the length of the one with fewer axes must be known; write it to a file first")};
    }
    return concat(concat(Shape(rank - 1 - in.frame.size(), 1), Shape{frames(in).value_or(-1)}),
                  in.frame);
  }

  // One matrix for each place in a stack of `places`, or just one if they are all the same.
  Factor spread(const Stream& in, const Shape& shape, const Shape& places, int length) const {
    const Shape own{shape.begin(), shape.end() - 2};
    if (own == Shape(own.size(), 1) && own != places) return {in, true};
    if (own == places) return {in, false};
    Access view = Access::dense({shape.begin() + 1, shape.end()});
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] == 1 && places[axis] != 1) view.axes[axis] = {axis > 0 ? places[axis] : 0, 0};
    }
    return {graph_.view(in, view, length), false};
  }

  // The last two axes hold matrices, and those before them broadcast.
  Stream of_stacks() const {
    const size_t rank = std::max(a_.frame.size(), b_.frame.size()) + 1;
    const Shape left = shape_of(a_, rank);
    const Shape right = shape_of(b_, rank);
    const Product size{left[rank - 2], left[rank - 1], right[rank - 1]};
    if (size.m == 0) throw InputError{mismatch("the result's frames would be empty")};
    require_inner_size(graph_.lengths().fixed(right[rank - 2]), size.k);
    Shape places(rank - 2);
    for (size_t axis = 0; axis < places.size(); ++axis) {
      const auto [low, high] = std::minmax(left[axis], right[axis]);
      if (low != high && low >= 0 && low != 1 && (high != 1 || axis > 0))
        throw InputError{mismatch("the axes before the last two don't broadcast")};
      places[axis] = left[axis] == 1 ? right[axis] : left[axis];
    }
    const auto streams = [&](const Stream& in, const Shape& shape) {
      return in.frame.size() + 1 == rank && (shape[0] != 1 || places[0] == 1);
    };
    const int length = !streams(a_, left)    ? b_.length
                       : !streams(b_, right) ? a_.length
                                             : graph_.lengths().joined(a_.length, b_.length);
    Shape frame{places.begin() + 1, places.end()};
    if (!a_.frame.empty()) frame.push_back(size.m);
    frame.push_back(size.n);
    return mapped_products(graph_, arithmetic_, size, spread(a_, left, places, length),
                           spread(b_, right, places, length), {arithmetic_.sums(), frame, length});
  }

  Builder& graph_;
  Arithmetic arithmetic_;
  Stream a_;
  Stream b_;
  std::shared_ptr<const Transposition> a_transposes_;
};

// A single stacked file does, as in an expression. An axis that `keepdims` left counts as in NumPy,
// unless NumPy would refuse.
bool applies_to_every_frame(const Stream& a, const Stream& b) {
  if (b.axis != StreamAxis::single || a.axis != StreamAxis::present || b.frame.size() > 2)
    return false;
  if (b.frame.size() != 1) return b.is_lone_file && !b.frame.empty();
  const bool is_outer_product = !a.frame.empty() && a.frame.back() == 1;
  return !is_outer_product || (b.is_lone_file && b.frame[0] == 1);
}

Stream lower(const Node& node) {
  if (node.inputs.size() != 2) throw InputError{"matmul takes two inputs, as in `in: [a, b]`"};
  Builder& graph = node.graph;
  const Stream& a = node.inputs[0];
  const Stream& b = node.inputs[1];
  const bool applies = applies_to_every_frame(a, b);
  const Stream right = as_array(graph, b, b.axis == StreamAxis::absent || applies);
  Stream out = Matmul{node, as_array(graph, a, a.axis == StreamAxis::absent), right}.result();
  const bool is_stack = right.frame.size() > 1;
  if (out.axis == StreamAxis::absent || (is_stack && b.axis == StreamAxis::present)) return out;
  if (a.axis == StreamAxis::absent) {
    out = reshaped(out, concat({graph.lengths().guess(out.length)}, out.frame),
                   graph.lengths().fixed(1));
    out.axis = StreamAxis::absent;
  } else if (!is_stack) {
    out.axis = a.axis;
    node.result_meta.set_axis(0, a.meta.axis(0));
  }
  return out;
}

}  // namespace

OpSpec matmul_op() {
  return {"matmul",
          "`a @ b` of its two inputs, of any size. See docs/out-of-core.md.",
          Arity::several,
          {{"precision",
            Takes::choice,
            "With `tf32`, a GPU may round float32 and complex64 factors to 11 bits.",
            "full",
            false,
            {"full", "tf32"}}},
          lower};
}

}  // namespace flowrun
