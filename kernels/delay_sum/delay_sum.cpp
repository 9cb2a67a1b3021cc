// The stream is cut into overlapping blocks, and each is transposed, so that a delayed channel is a
// run of consecutive samples. A sum doesn't depend on the block that it falls in.
#include <cmath>

#include "kernels/common/coefficients.hpp"
#include "kernels/common/lags.hpp"
#include "kernels/common/room.hpp"
#include "kernels/delay_sum/sums.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/permute.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

struct Delays {
  std::shared_ptr<TableSource> table;
  int64_t trials;
  int64_t longest;
};

Delays checked(const Field& field, const Shape& shape, std::span<const double> values,
               const Shape& frame) {
  constexpr double kLongest = 1 << 30;
  if (shape.size() < 2 || values.empty() || std::ssize(values) != shape[0] * elements(frame)) {
    field.refuse(
        fmt::format("expected the shape [trials, {}], with a delay for each channel, but it is {}",
                    elements(frame), shape_text(shape)));
  }
  for (const double value : values) {
    if (value != std::floor(value))
      field.refuse(fmt::format("{} is not a whole number of frames; use round(x)", value));
    if (value < 0) field.refuse(fmt::format("{} is negative; subtract the least delay", value));
    if (value > kLongest) field.refuse(fmt::format("a delay may be at most {:.0f}", kLongest));
  }
  const std::vector<i32> delays{values.begin(), values.end()};
  return {std::make_shared<TableSource>(std::span{delays}), shape[0], std::ranges::max(delays)};
}

const Delays& delays_of(const Node& node, const Shape& frame) {
  const Field field = node.args["by"];
  const EarlyResult* computed = node.inputs.size() > 1 ? &node.early(field) : nullptr;
  return node.once([&] {
    if (computed != nullptr) return checked(field, computed->shape, computed->values, frame);
    const Coefficients given = load_coefficients(node, field);
    if (!given.im.empty()) field.refuse("delays must be real");
    return checked(field, given.shape, given.re, frame);
  });
}

// The narrowest of the types that the kernels take, and one that no sum of those overflows.
std::pair<DType, DType> types_for(const Number& samples, int64_t channels) {
  if (is_inexact(samples.dtype)) return {samples.dtype, samples.dtype};
  const Bounds own = samples.re->bounds;
  const Bounds sums{own.low * channels, own.high * channels};
  for (const DType narrow : {DType::uint8, DType::int8, DType::uint16, DType::int16}) {
    if (own.within(bounds_of(narrow)))
      return {narrow, sums.within(bounds_of(DType::int32)) ? DType::int32 : DType::int64};
  }
  if (sums.within(bounds_of(DType::int64))) return {DType::int64, DType::int64};
  throw InputError{
      "sums of these 64-bit integers might overflow; convert them to int32 or float64 first"};
}

// Each block brings the longest delay along, so the more rows it has the less is read twice.
int64_t rows_for(Builder& graph, const DelayShape& shape, int64_t longest, int frames) {
  constexpr int64_t kWorthABlock = 1 << 17;
  constexpr int64_t kBuffers = 6;  // before and after the transpose, for each block in flight
  const int64_t row_bytes =
      bytes_of(shape.samples, shape.channels) + bytes_of(shape.sums, shape.trials);
  const int64_t fitting = room_for_tiles(graph.site(), 1) / kBuffers / row_bytes - longest;
  // With many trials, reading is a small part of the work.
  const int64_t ample = std::max(longest * (shape.trials < 256 ? 4 : 1),
                                 kWorthABlock / (shape.channels + shape.trials));
  const int64_t all = graph.lengths().known(frames).value_or(kMaxElements);
  return round_up(std::max<int64_t>(std::min({ample, fitting, all}), 1), DelayShape::kRowUnit);
}

Stream summed(Builder& graph, const Stream& in, const Delays& delays) {
  const int64_t channels = in.frame_size();
  const int frames = shortened(graph, in.length, delays.longest);
  const auto [samples, sums] = types_for(in.value, channels);
  DelayShape shape{delays.trials, channels, 0, 0, samples, sums};
  shape.rows = rows_for(graph, shape, delays.longest, frames);
  // An odd number of cache lines, so that the channels don't compete for a few of the cache's sets.
  shape.pitch = round_up(shape.rows + delays.longest - 64, 128) + 64;
  const Access windows{{{0, shape.rows * channels}, {shape.pitch, channels}, {channels, 1}}};
  const Stream blocks = graph.view(graph.convert(in, samples), windows,
                                   graph.lengths().scaled(frames, 1, shape.rows), true);
  const Stream table = graph.table(delays.table, DType::int32, {delays.trials, channels});
  Stream out = truncated(summed_blocks(graph, shape, permuted(graph, blocks, {0, 2, 1}), table),
                         {delays.trials}, frames);
  if (is_inexact(sums)) return out;
  return as_sums_of(out.with(Number::data(DType::int64, out.value.re)), in.value, channels);
}

Stream delay_sum(const Node& node, Stream in) {
  const Delays& delays = delays_of(node, in.frame);
  node.result_meta.set_axis(0, node.in().meta.axis(0));
  node.result_meta.keep_units(node.in().meta);
  node.result_meta.facts.erase("refdm");
  if (is_inexact(in.dtype()) && in.dtype() != to_float(in.value).dtype)
    in = in.with(to_float(in.value));
  return by_parts(in, [&](const Stream& part) { return summed(node.graph, part, delays); });
}

}  // namespace

OpSpec delay_sum_op() {
  return {"delay_sum",
          "`y[t, d] = sum(x[t + by[d, c], c] for c)`, over the frames that every delay covers. It "
          "dedisperses or forms beams, and is exact for integers.",
          Arity::one,
          {{"by", Takes::node,
            "Delays in frames, none negative, as `[trials, channels]`: lists, a .npy or text file, "
            "or the name of a node, which is computed first.",
            "", true}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return delay_sum(node, in); });
          }};
}

}  // namespace flowrun
