// A fold sums fixed blocks of rows, the host turns those sums into each block's starting value, and
// a step runs through each block from there.
#include "embedded/scan.hpp"

#include <bit>

#include "embedded/monoids.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/reduce/fold.hpp"
#include "kernels/reduce/monoids.hpp"

namespace flowrun {
namespace {

// Integers are summed as uint64, which wraps; the step then checks each addition.
template <class Sum>
class Carrier final : public Relay {
 public:
  explicit Carrier(int64_t columns) : columns_{columns} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(column_, total_); }

  void put(ConstBytes from, Store& to) override {
    const std::span sums{reinterpret_cast<const Sum*>(from.data()), from.size() / sizeof(Sum)};
    total_.resize(columns_);
    starts_.clear();
    for (const Sum sum : sums) {
      starts_.push_back(total_[column_]);
      total_[column_] += sum;
      if (++column_ == columns_) column_ = 0;
    }
    to.append({reinterpret_cast<const u8*>(starts_.data()), from.size()});
  }

 private:
  int64_t columns_;
  int64_t column_ = 0;
  std::vector<Sum> total_;
  std::vector<Sum> starts_;
};

template <class In, class Sum, class Out>
void scan_on_cpu(const Launch& launch, int64_t columns, int64_t block) {
  u64 overflow = 0;
  const auto add = [&](Sum& sum, In value) {
    if constexpr (std::is_same_v<Out, i64>)
      scalar::checked_add(static_cast<i64>(sum), value, overflow);
    return monoid::canonical(static_cast<Out>(sum += static_cast<Sum>(value)));
  };
  auto* __restrict sums = reinterpret_cast<Sum*>(launch.work);
  for (int64_t first = launch.out.begin; first < launch.out.end; first += block * columns) {
    const int64_t count = std::min(block * columns, launch.out.end - first);
    const In* __restrict in = launch.in[0].at<In>(first);
    Out* __restrict out = launch.out.at<Out>(first);
    std::copy_n(launch.in[1].at<Sum>(first / block), columns, sums);
    if (columns == 1) {
      Sum sum = sums[0];
      for (int64_t k = 0; k < count; ++k) out[k] = add(sum, in[k]);
      continue;
    }
    for (int64_t row = 0; row < count; row += columns) {
      for (int64_t k = 0; k < columns; ++k) out[row + k] = add(sums[k], in[row + k]);
    }
  }
  if (overflow != 0) launch.status->overflow = 1;
}

class ScanStep final : public Step {
 public:
  ScanStep(Builder& graph, const Stream& in, const Stream& starts, int64_t block)
      : type_{register_of(in.dtype())}, columns_{in.frame_size()}, block_{block} {
    granule = block * columns_;
    inputs = {graph.input(in, {}), graph.input(starts, Reach::blocks(granule, columns_))};
    reports = type_ < Reg::u64;
    cost = columns_ == 1 ? 20 : 4;
  }

  Reg out_type() const { return std::max(type_, Reg::i64); }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? 8 * columns_ : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    constexpr std::array kByType{scan_on_cpu<i32, u64, i64>, scan_on_cpu<i64, u64, i64>,
                                 scan_on_cpu<u64, u64, u64>, scan_on_cpu<f32, f64, f32>,
                                 scan_on_cpu<f64, f64, f64>};
    return [this, scan = kByType[static_cast<int>(type_) - 1]](const Launch& launch) {
      scan(launch, columns_, block_);
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids +
           fmt::format(
               "using In = {};\nusing Sum = {};\nusing Out = {};\nconstexpr i64 kColumns = {}, "
               "kBlock = {};\n"
               "constexpr int kTeam = {};\nconstexpr bool kChecked = {};\n",
               name_of(type_), is_float(type_) ? "f64" : "u64", name_of(out_type()), columns_,
               block_, team(), reports) +
           embedded::scan;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, scan = module.function("scan")](const Launch& launch) {
      scan(launch, ceil_div(launch.out.end - launch.out.begin, granule) * columns_ * team());
    };
  }

 private:
  int team() const { return columns_ < 32 ? 32 : 1; }

  Reg type_;
  int64_t columns_;
  int64_t block_;
};

Stream scan(Builder& graph, const Stream& stream) {
  const Reg type =
      std::max(stream.value.re->type, stream.dtype() == DType::uint64 ? Reg::u64 : Reg::i32);
  const Stream in = stream.dtype() == dtype_of(type)
                        ? stream
                        : stream.with(Number::data(dtype_of(type), cast(stream.value.re, type)));
  const int64_t columns = in.frame_size();
  // This fixes the order of additions, so it depends on nothing but the shape.
  const int64_t block = static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 15) / columns, columns <= 1 << 18 ? 8 : 1, 1024)));

  const Stream summed =
      is_float(type) ? in : in.with(Number::data(DType::uint64, cast(in.value.re, Reg::u64)));
  const Stream sums = fold(graph, summed, Fold::sum, {columns, block});
  std::shared_ptr<Relay> carrier = std::make_shared<Carrier<u64>>(columns);
  if (is_float(type)) carrier = std::make_shared<Carrier<f64>>(columns);
  const Stream starts = graph.relay(sums, carrier, {sums.dtype(), sums.frame, sums.length});
  const auto step = std::make_shared<ScanStep>(graph, in, starts, block);
  return graph.step(step, {dtype_of(step->out_type()), in.frame, in.length});
}

}  // namespace

OpSpec scan_op() {
  return {"scan", "`np.cumsum(x, axis=0)`", Arity::one, {}, [](const Node& node) {
            node.keep_axes();
            return on_array(node.graph, node.in(), [&](const Stream& in) {
              return by_parts(in, [&](const Stream& part) { return scan(node.graph, part); });
            });
          }};
}

}  // namespace flowrun
