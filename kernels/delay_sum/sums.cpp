#include "kernels/delay_sum/sums.hpp"

#include "embedded/delay_sum.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

std::string type_name(DType dtype) {
  const char letter = is_inexact(dtype) ? 'f' : info(dtype).kind == Kind::signed_int ? 'i' : 'u';
  return fmt::format("{}{}", letter, info(dtype).bits);
}

class DelaySumStep final : public Step {
 public:
  DelaySumStep(Builder& graph, const DelayShape& shape, const Stream& blocks, const Stream& delays)
      : shape_{shape} {
    constexpr int64_t kLargeBlock = 8 * MiB;
    granule = times(shape.rows, shape.trials);
    inputs = {graph.input(blocks, Reach::blocks(granule, blocks.frame_size())),
              graph.input(delays, Reach::whole(delays.frame_size()))};
    hints.cost = 4 + static_cast<double>(bytes_of(shape.samples, shape.channels)) / 6;
    if (bytes_of(shape.samples, blocks.frame_size()) + bytes_of(shape.sums, granule) > kLargeBlock)
      chunking = LargeTiles{3};
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      constexpr int64_t kTrialsAtOnce = 32;
      for (int64_t at = launch.out.begin; at < launch.out.end; at += granule) {
        const int64_t first = at / granule * shape_.channels * shape_.pitch;
        const u8* block = launch.in[0].data + bytes_of(shape_.samples, first - launch.in[0].begin);
        u8* out = launch.out.data + bytes_of(shape_.sums, at - launch.out.begin);
        in_parallel(shape_.trials, kTrialsAtOnce, [&](Range trials) {
          sum_on_cpu(shape_, block, launch.in[1].at<i32>(0), trials, out);
        });
      }
    };
  }

  std::string cuda_source() const override {
    const bool is_narrow = info(shape_.samples).bits < 32;
    return fmt::format(
               "using Sample = {};\nusing Lane = {};\nusing Total = {};\nusing Sum = {};\n"
               "constexpr i64 kTrials = {}, kChannels = {}, kRows = {}, kPitch = {}, kGroup = {}, "
               "kRowUnit = {};\n",
               type_name(shape_.samples), is_narrow ? "i32" : "Sample",
               is_inexact(shape_.sums) ? "f64" : type_name(shape_.sums), type_name(shape_.sums),
               shape_.trials, shape_.channels, shape_.rows, shape_.pitch, DelayShape::kGroup,
               DelayShape::kRowUnit) +
           embedded::delay_sum;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [sum = module.function("delay_sum")](const Launch& launch) {
      sum(launch, (launch.out.end - launch.out.begin) / (DelayShape::kRowUnit / 32));
    };
  }

 private:
  DelayShape shape_;
};

}  // namespace

Stream summed_blocks(Builder& graph, const DelayShape& shape, const Stream& blocks,
                     const Stream& delays) {
  return graph.step(std::make_shared<DelaySumStep>(graph, shape, blocks, delays),
                    {shape.sums, {shape.rows, shape.trials}, blocks.length});
}

}  // namespace flowrun
