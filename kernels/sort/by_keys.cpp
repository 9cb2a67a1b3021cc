#include "kernels/sort/by_keys.hpp"

#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"

namespace flowrun::sort {
namespace {

using Run = GatheredSource::Run;

bool is_worth_gathering(const Builder& graph, const Stream& in) {
  constexpr double kBytesForEachOfOverhead = 8;
  if (!can_gather(graph, in)) return false;
  const Value& origin = graph.origin(in);
  return !is_on_a_gpu(origin.source->exposed()) &&
         static_cast<double>(bytes_of(origin.dtype, in.frame_size())) >=
             kBytesForEachOfOverhead * cost_of_a_run(graph, in);
}

// Frames of a key and its position, in a type that holds both exactly.
Stream numbered(Builder& graph, const Stream& keys) {
  const Reg type = is_inexact(keys.dtype())        ? Reg::f64
                   : keys.dtype() == DType::uint64 ? Reg::u64
                                                   : Reg::i64;
  const Stream twice = graph.view(keys, {{{0, 1}, {2, 0}}}, keys.length);
  const Expr is_key = equal(coordinate(twice.frame, 1), integer(0));
  const Expr position = cast(coordinate(twice.frame, 0), type);
  return twice.with(
      Number::data(dtype_of(type), where(is_key, cast(twice.value.re, type), position)));
}

}  // namespace

std::optional<Stream> by_keys(Builder& graph, const Stream& in, const SortBy& by) {
  if (!is_worth_gathering(graph, in)) return std::nullopt;
  const int64_t key = bytes_of(graph.origin(in).dtype, 1);
  const int64_t frame = key * in.frame_size();
  const auto key_runs = [=, first = key * by.column](int64_t offset) {
    return Run{offset / key * frame + first + offset % key, key - offset % key};
  };
  const Stream pairs = sorted(graph, numbered(graph, graph.gather(in, key_runs, {}, in.length)),
                              {0, by.descending, by.limit});
  const Stream second = sliced(graph, pairs, 1, 1, 1, 1);
  const Stream positions = graph.spill(second.with(
      Number::data(DType::int64, cast(second.value.re, Reg::i64, Bounds{0, kMaxElements}))));
  const auto frame_runs = [=, guide = graph.origin(positions).source](int64_t offset) {
    int64_t position = 0;
    guide->read(offset / frame * 8, {reinterpret_cast<u8*>(&position), sizeof position});
    return Run{position * frame + offset % frame, frame - offset % frame};
  };
  return graph.gather(in, frame_runs, in.frame, pairs.length, &positions);
}

}  // namespace flowrun::sort
