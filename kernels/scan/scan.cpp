// A fold sums fixed blocks of rows, the host turns those sums into running totals, and a
// step runs through each block from the total before it.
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
    ends_.clear();
    for (const Sum sum : sums) {
      ends_.push_back(total_[column_] += sum);
      if (++column_ == columns_) column_ = 0;
    }
    to.append({reinterpret_cast<const u8*>(ends_.data()), from.size()});
  }

 private:
  int64_t columns_;
  int64_t column_ = 0;
  std::vector<Sum> total_;
  std::vector<Sum> ends_;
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
  const int64_t size = block * columns;
  for (int64_t first = round_down(launch.out.begin, size); first < launch.out.end; first += size) {
    first == 0 ? std::fill_n(sums, columns, 0)
               : std::copy_n(launch.in[1].at<Sum>(first / block - columns), columns, sums);
    const int64_t begin = std::max(first, launch.out.begin);
    for (int64_t row = first; row < begin; row += columns) {
      for (int64_t k = 0; k < columns; ++k) add(sums[k], *launch.in[0].at<In>(row + k));
    }
    const int64_t count = std::min(first + size, launch.out.end) - begin;
    const In* __restrict in = launch.in[0].at<In>(begin);
    Out* __restrict out = launch.out.at<Out>(begin);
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
  ScanStep(Builder& graph, const Stream& in, const Stream& ends, int64_t block)
      : type_{register_of(in.dtype())}, columns_{in.frame_size()}, block_{block} {
    // A row needs only those before it, so a slow pipe needn't fill a block first.
    granule = columns_;
    inputs = {graph.input(in, {columns_, columns_, (1 - block) * columns_, columns_}),
              graph.input(ends, {block * columns_, columns_, -columns_, 0})};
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
      scan(launch, Range{launch.out.begin, launch.out.end}.rounded_out(block_ * columns_).size() /
                       block_ * team());
    };
  }

 private:
  int team() const { return columns_ < 32 ? 32 : 1; }

  Reg type_;
  int64_t columns_;
  int64_t block_;
};

Stream scan(Builder& graph, const Stream& stream) {
  const Reg type = register_to_fold(stream);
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
  const Stream ends = graph.relay(sums, carrier, {sums.dtype(), sums.frame, sums.length});
  const auto step = std::make_shared<ScanStep>(graph, in, ends, block);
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
