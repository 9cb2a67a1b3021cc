// The first pass sorts blocks into runs. Each later one sorts blocks of the next, longer runs out
// of windows on those.
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/common/room.hpp"
#include "kernels/sort/best_frames.hpp"
#include "kernels/sort/by_keys.hpp"
#include "kernels/sort/sort.hpp"
#include "kernels/sort/windows.hpp"

namespace flowrun {
namespace sort {
namespace {

constexpr int64_t kLargestBlock = int64_t{1} << 30;  // CUB counts in 31 bits

// The most frames in a block, if so many blocks are in flight.
int64_t room_for_block(const Builder::Site& site, const Order& order, int slots) {
  constexpr int64_t kSome = 1 << 20;
  const auto fitting = [&](int64_t room, int copies, int64_t work) {
    return static_cast<int64_t>(Int128{room} * kSome * 3 / 4 / slots /
                                (copies * kSome * order.frame_bytes + work));
  };
  const auto [device, host] = site.grain.room;
  const int64_t work = work_bytes(order, kSome, site.place);
  return std::min(kLargestBlock, site.place == Place::cpu
                                     ? fitting(host, 3, work)
                                     : std::min(fitting(device, 2, work), fitting(host, 2, 0)));
}

// Two passes with blocks of b bytes read the runs in pieces of b * b / all bytes.
int64_t block_size(const Builder::Site& site, const Order& order, int64_t frames) {
  const double all = static_cast<double>(frames) * static_cast<double>(order.frame_bytes);
  const double piece = spills_to_disk(site, all) ? MiB : 256 * KiB;
  const int64_t ample =
      std::max(static_cast<int64_t>(std::sqrt(all * piece)), 4 * MiB) / order.frame_bytes;
  const int64_t least = std::max<int64_t>(8, 4 * KiB / order.frame_bytes);
  return std::max(least, std::min(ample, room_for_block(site, order, kBlocksInFlight) * 7 / 8));
}

bool fits_one_block(Builder& graph, const Stream& in, const Order& order) {
  return graph.lengths().known(in.length).value_or(kMaxElements) <=
         room_for_block(graph.site(), order, 1);
}

// The result may be shorter than the input.
Stream in_passes(Builder& graph, const Stream& in, const Order& order, int length) {
  const std::optional<int64_t> known = graph.lengths().known(in.length);
  if (known && fits_one_block(graph, in, order)) {
    const int64_t all = std::max<int64_t>(*known, 1);
    return sorted_blocks(graph, in, order, {all, all}, in.length, length);
  }
  const int64_t frames = graph.lengths().guess(in.length);
  int64_t size = block_size(graph.site(), order, frames);
  // With more runs to a group, finding a window's pieces would take longer than sorting it.
  const int64_t most_runs =
      std::max<int64_t>(4, size * order.frame_bytes / std::max(order.frame_bytes * 4, KiB));
  const int64_t planned_runs = std::clamp<int64_t>(ceil_div(frames, size) + 1, 1, most_runs);
  const int64_t on_pages = kPageBytes / std::gcd(kPageBytes, order.frame_bytes);
  const int64_t sparse = ceil_div(128, order.frame_bytes);
  const auto stride = static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>(size / 32 / planned_runs, sparse, std::max(on_pages, sparse))));
  size = round_down(size, stride);
  const int64_t pad =
      stride == 1 ? 0 : std::max(planned_runs * stride, known ? 0 : round_down(size / 32, stride));

  Stream out = sorted_blocks(graph, in, order, {size, size}, in.length, in.length);
  for (int64_t run = size;; run *= planned_runs) {
    const bool last = ceil_div(frames, run) <= planned_runs;
    const Blocks blocks{size, last ? round_up(kMaxElements, size) : run * planned_runs, pad};
    out = sorted_blocks(graph, windows_of(graph, out, order, {run, stride}, blocks), order, blocks,
                        in.length, last ? length : in.length);
    if (last) return out;
  }
}

Stream with_limit(Builder& graph, const Stream& in, const Order& order, int64_t limit) {
  constexpr int64_t kLeastShare = 4;
  const int length = graph.lengths().derived(in.length, [=](Extent frames) {
    return Extent{std::min(frames.count, limit), frames.final};
  });
  // Merging lists would copy large frames many times, where one sort copies only the best.
  const bool is_one_sort = order.frame_bytes >= 256 * KiB && fits_one_block(graph, in, order);
  if (limit == 0 || is_one_sort || kLeastShare * limit > room_for_block(graph.site(), order, 2))
    return in_passes(graph, in, order, length);
  const int64_t size = std::max(
      kLeastShare * limit, std::min({kLargestBlock, graph.site().grain.preferred / in.frame_size(),
                                     graph.lengths().known(in.length).value_or(kMaxElements)}));
  const int lists = graph.lengths().derived(in.length, [=](Extent frames) {
    const int64_t last = frames.final ? std::min(limit, frames.count % size) : 0;
    return Extent{frames.count / size * limit + last, frames.final};
  });
  graph.reserve_host(2 * limit * order.frame_bytes);
  return graph.through_host(
      sorted_blocks(graph, in, order, {size, size, 0, limit}, in.length, lists),
      best_frames(order, limit), {in.dtype(), in.frame, length});
}

}  // namespace
}  // namespace sort

Stream sorted(Builder& graph, const Stream& in, const SortBy& by) {
  if (is_complex(in.dtype()))
    throw InputError{"complex numbers have no order; sort by a real column, such as abs(x)"};
  if (std::optional<Stream> gathered = sort::by_keys(graph, in, by)) return *gathered;
  const int64_t bytes = bytes_of(in.dtype(), 1);
  const sort::Order order{bytes * in.frame_size(), bytes * by.column, bytes,
                          coding_of(in.dtype(), by.descending)};
  const bool is_cut =
      by.limit && *by.limit < graph.lengths().known(in.length).value_or(kMaxElements);
  Stream out = is_cut ? sort::with_limit(graph, graph.decouple(in), order, *by.limit)
                      : sort::in_passes(graph, in, order, in.length);
  out.value.take_kind_of(in.value);
  return out;
}

}  // namespace flowrun
