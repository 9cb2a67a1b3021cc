#include "kernels/sort/sort_step.hpp"

#include "embedded/sort.hpp"
#include "embedded/sort_block.hpp"
#include "kernels/sort/cpu_sort.hpp"
#include "kernels/sort/radix.hpp"

namespace flowrun::sort {
namespace {

// A float's key doesn't tell its bits, so only bare integers are sorted without their places.
struct GpuArrays {
  GpuArrays(const Order& order, int64_t count)
      : keys{round_up(count * std::max<int64_t>(order.key_bytes, 4), 256)},
        places{order.is_bare() && order.coding.infinity == 0 ? 0 : round_up(4 * count, 256)},
        radix{radix_work_bytes(count)} {}

  int64_t keys;
  int64_t places;
  int64_t radix;
};

class SortStep final : public Step {
 public:
  SortStep(Builder& graph, const Stream& windows, const Order& order, const Blocks& blocks,
           int frames)
      : order_{order}, blocks_{blocks}, frame_size_{windows.frame_size()} {
    constexpr double kAdditionsPerFrame = 100;
    constexpr double kAdditionsToPassOver = 12;
    granule = blocks.keep * frame_size_;
    inputs = {graph.input(windows, Reach::blocks(granule, times(blocks.pitch(), frame_size_)))};
    measured = frames;
    if (!takes_first() && blocks.size * order.frame_bytes > 256 * KiB)
      chunking = LargeTiles{kBlocksInFlight};
    hints.cost = (takes_first() ? kAdditionsToPassOver : kAdditionsPerFrame) *
                 static_cast<double>(blocks.size) / static_cast<double>(granule);
  }

  int64_t workspace(int64_t, Place place) const override {
    return work_bytes(order_, blocks_.pitch(), place);
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this, sort = takes_first() ? take_first_on_cpu : sort_on_cpu](const Launch& launch) {
      for (const Block& block : blocks_of(launch)) sort(order_, block, launch.work);
    };
  }

  std::string cuda_source() const override {
    return embedded::sort_block +
           fmt::format(R"(
using Word = u{};
using Key = u{};
constexpr i64 kWords = {}, kColumn = {};
constexpr Coding kCoding{{{}U, {}U}};
)",
                       8 * order_.key_bytes, std::max<int64_t>(8 * order_.key_bytes, 32),
                       frame_size_, order_.key_offset / order_.key_bytes, order_.coding.flip,
                       order_.coding.infinity) +
           embedded::sort;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, make_keys = module.raw_function("make_keys", {}),
            take_frames = module.raw_function("take_frames", {})](const Launch& launch) {
      const GpuArrays bytes{order_, blocks_.pitch()};
      u8* rest = launch.work + 2 * bytes.keys;
      const auto places = [&](int which) {
        return bytes.places > 0 ? reinterpret_cast<u32*>(rest + which * bytes.places) : nullptr;
      };
      for (const Block& block : blocks_of(launch)) {
        const RadixArrays arrays{{launch.work, launch.work + bytes.keys},
                                 {places(0), places(1)},
                                 static_cast<int>(block.count),
                                 static_cast<int>(8 * order_.key_bytes),
                                 rest + 2 * bytes.places,
                                 bytes.radix};
        DeviceBlock call{block, arrays.keys[0], arrays.places[0]};
        make_keys(&call, block.count, launch.stream);
        const int sorted = radix_sort(arrays, launch.stream);
        call = {block, arrays.keys[sorted], arrays.places[sorted]};
        take_frames(&call, block.take * frame_size_, launch.stream);
      }
    };
  }

 private:
  bool takes_first() const { return blocks_.keep < blocks_.size; }

  std::vector<Block> blocks_of(const Launch& launch) const {
    const Buffer& in = launch.in[0];
    const Buffer& out = launch.out;
    std::vector<Block> all;
    for (int64_t first = out.begin; first < out.end; first += granule) {
      const int64_t block = first / granule;
      const Range window = blocks_.window(block, launch.frames);
      all.push_back(
          {in.data + (block * blocks_.pitch() * frame_size_ - in.begin) * order_.key_bytes,
           out.data + (first - out.begin) * order_.key_bytes, window.size(),
           block * blocks_.size - window.begin, std::min(granule, out.end - first) / frame_size_});
    }
    return all;
  }

  Order order_;
  Blocks blocks_;
  int64_t frame_size_;
};

}  // namespace

#ifndef FLOWRUN_CUDA_ROOT
int radix_sort(const RadixArrays&, void*) { throw DeviceError{"flowrun was built without CUDA"}; }
#endif

int64_t work_bytes(const Order& order, int64_t count, Place place) {
  const GpuArrays bytes{order, count};
  return place == Place::cpu ? cpu_work_bytes(order, count)
                             : 2 * (bytes.keys + bytes.places) + bytes.radix;
}

Stream sorted_blocks(Builder& graph, const Stream& windows, const Order& order,
                     const Blocks& blocks, int frames, int length) {
  return graph.step(std::make_shared<SortStep>(graph, windows, order, blocks, frames),
                    {windows.dtype(), windows.frame, length});
}

}  // namespace flowrun::sort
