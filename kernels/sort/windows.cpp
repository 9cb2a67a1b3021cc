// Windows are cut by the samples alone, so nothing is read twice to find them, and their pieces
// start on pages. That leaves each cut less than a stride off in each run, which the pad covers.
// Frames with equal keys count in the order of their runs, so no key can crowd a window.
#include "kernels/sort/windows.hpp"

#include <tbb/collaborative_call_once.h>

#include <array>
#include <bit>
#include <list>
#include <queue>

#include "runtime/base/parallel.hpp"

namespace flowrun::sort {
namespace {

using Run = GatheredSource::Run;

class Windows {
 public:
  Windows(const Order& order, const Runs& runs, const Blocks& blocks,
          std::function<int64_t()> frames, std::shared_ptr<Source> data,
          std::shared_ptr<Source> samples)
      : order_{order},
        runs_{runs},
        blocks_{blocks},
        frames_{std::move(frames)},
        data_{std::move(data)},
        samples_{std::move(samples)} {}

  Run run_at(int64_t offset) {
    const int64_t bytes = order_.frame_bytes;
    const int64_t pitch = blocks_.pitch() * bytes;
    const std::shared_ptr<const Window> window = window_of(offset / pitch);
    const int64_t within = offset % pitch;
    const size_t k = std::ranges::upper_bound(window->ends, within / bytes) - window->ends.begin();
    if (k == window->ends.size()) return {Run::kZeros, pitch - within};
    const int64_t left = window->ends[k] * bytes - within;
    return {window->pieces[k].end * bytes - left, left};
  }

 private:
  struct Window {
    std::vector<Range> pieces;  // of the spill
    std::vector<int64_t> ends;  // of the pieces, in the window
  };

  // One window takes as long to find as to upload, so the threads that would wait for it find the
  // next ones.
  struct Batch {
    tbb::collaborative_once_flag found;
    std::array<Window, 8> windows;
  };

  std::shared_ptr<const Window> window_of(int64_t block) {
    constexpr size_t kRemembered = 3;
    constexpr int64_t kSize = std::tuple_size_v<decltype(Batch::windows)>;
    const int64_t first = round_down(block, kSize);
    std::unique_lock lock{mutex_};
    auto entry = std::ranges::find(recent_, first, &Recent::first);
    if (entry == recent_.end())
      entry = recent_.emplace(recent_.begin(), first, std::make_shared<Batch>());
    const std::shared_ptr<Batch> batch = entry->second;
    if (recent_.size() > kRemembered) recent_.pop_back();
    lock.unlock();
    tbb::collaborative_call_once(batch->found, [&] {
      in_parallel(std::min(kSize, ceil_div(frames_(), blocks_.size) - first), 1,
                  [&](Range k) { batch->windows[k.begin] = find(first + k.begin); });
    });
    return {batch, &batch->windows[block - first]};
  }

  Window find(int64_t block) const {
    const Range group = blocks_.group_of(block, frames_());
    const Range ranks = blocks_.window(block, frames_());
    std::vector<Range> runs;
    for (int64_t first = group.begin; first < group.end; first += runs_.size)
      runs.push_back({first, std::min(first + runs_.size, group.end)});
    // A stream that is longer than was planned for needs finer cuts than the samples give.
    const int64_t stride = static_cast<int64_t>(
        std::bit_floor<u64>(std::clamp<int64_t>(blocks_.pad / std::ssize(runs), 1, runs_.stride)));
    const std::vector<Range> lower = without_first(runs, ranks.begin - group.begin, stride);
    const std::vector<Range> upper =
        without_first(runs, (block + 1) * blocks_.size - group.begin, stride);

    Window window;
    int64_t missing = ranks.size();
    for (size_t k = 0; k < runs.size(); ++k) {
      window.pieces.push_back(
          {lower[k].begin, std::min(upper[k].begin + (stride > 1 ? stride : 0), runs[k].end)});
      missing -= window.pieces[k].size();
    }
    // Any later frames will do to fill it up.
    for (size_t k = runs.size(); k-- > 0;) {
      const int64_t more = std::min(missing, runs[k].end - window.pieces[k].end);
      window.pieces[k].end += more;
      missing -= more;
    }
    int64_t end = 0;
    for (const Range piece : window.pieces) window.ends.push_back(end += piece.size());
    return window;
  }

  // What is left of the runs once `count` frames are taken, `finest` at a time, from the run whose
  // next so many end in the least key. Longer steps are taken for as long as they can't overshoot.
  std::vector<Range> without_first(std::vector<Range> runs, int64_t count, int64_t finest) const {
    const int64_t others = std::ssize(runs) - 1;
    const auto longest = static_cast<int64_t>(std::bit_floor<u64>(count / std::ssize(runs)));
    for (int64_t step = std::max(longest, finest); step >= finest; step /= 2) {
      using Head = std::pair<u64, size_t>;
      std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
      const auto offer = [&](size_t k) {
        if (runs[k].size() >= step) heads.emplace(key_of(runs[k].begin + step - 1), k);
      };
      for (size_t k = 0; k < runs.size(); ++k) offer(k);
      for (; !heads.empty() && step + others * (step - finest) <= count; count -= step) {
        const size_t k = heads.top().second;
        heads.pop();
        runs[k].begin += step;
        offer(k);
      }
    }
    return runs;
  }

  u64 key_of(int64_t frame) const {
    std::array<u8, 8> stored{};
    const Bytes key = Bytes{stored}.first(order_.key_bytes);
    if ((frame + 1) % runs_.stride == 0) {
      samples_->read(frame / runs_.stride * order_.key_bytes, key);
    } else {
      data_->read(frame * order_.frame_bytes + order_.key_offset, key);
    }
    return order_.wide_key_at(stored.data());
  }

  using Recent = std::pair<int64_t, std::shared_ptr<Batch>>;

  Order order_;
  Runs runs_;
  Blocks blocks_;
  std::function<int64_t()> frames_;
  std::shared_ptr<Source> data_;
  std::shared_ptr<Source> samples_;
  std::mutex mutex_;
  std::list<Recent> recent_;
};

}  // namespace

Stream windows_of(Builder& graph, const Stream& in, const Order& order, const Runs& runs,
                  const Blocks& blocks) {
  const int64_t size = in.frame_size();
  const Access sampling{{{0, runs.stride * size}},
                        (runs.stride - 1) * size + order.key_offset / order.key_bytes};
  const int sampled = graph.lengths().derived(
      in.length, [=](Extent frames) { return Extent{frames.count / runs.stride, frames.final}; });
  const Stream samples = graph.spill(graph.view(in, sampling, sampled));
  const Stream data = graph.spill(in);
  const auto windows =
      std::make_shared<Windows>(order, runs, blocks, graph.lengths().eventual(in.length),
                                graph.origin(data).source, graph.origin(samples).source);
  const int length = graph.lengths().derived(in.length, [=](Extent frames) {
    const int64_t last = ceil_div(frames.count, blocks.size) - 1;
    return Extent{last < 0 ? 0 : last * blocks.pitch() + blocks.window(last, frames.count).size(),
                  frames.final};
  });
  return graph.gather(data, std::bind_front(&Windows::run_at, windows), in.frame, length, &samples);
}

}  // namespace flowrun::sort
