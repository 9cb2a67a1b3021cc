#include "runtime/plan/binned.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

Intervals parse_intervals(const Args& args) {
  const std::vector<std::string> designs{"none", "uniform", "geometric", "quantile"};
  const Field field = args["intervals"];
  if (!field.is_scalar()) {
    const Shape edges = field.integers(0);
    if (std::ranges::adjacent_find(edges, std::greater_equal{}) != edges.end())
      field.refuse("the costs in the list must rise");
    return {Intervals::Design::listed, static_cast<int>(edges.size()) + 1, edges};
  }
  const auto design = std::ranges::find(designs, field.text());
  if (design == designs.end())
    field.refuse(fmt::format("'{}' is unknown{}", field.text(), suggest(field.text(), designs)));
  const auto count = static_cast<int>(args["interval_count"].integer(1, 1024));
  return {static_cast<Intervals::Design>(design - designs.begin()),
          design == designs.begin() ? 1 : count};
}

class InputOrder final : public Collector {
 public:
  InputOrder(std::shared_ptr<Bins> bins, int64_t bytes)
      : Collector{std::move(bins)}, bytes_{bytes} {}

 private:
  Rest collect(const BinResults& results) override {
    return [this, results](Store& to) {
      for (size_t k = 0; k < results.bin.size(); ++k) {
        const int64_t place = results.bin.entry(k).number - first_;
        if (place >= std::ssize(arrived_)) {
          arrived_.resize(2 * place + 1);
          waiting_.resize(arrived_.size() * bytes_);
        }
        arrived_[place] = 1;
        std::copy_n(results.result<u8>(k), bytes_, &waiting_[place * bytes_]);
      }
      const int64_t ready = std::ranges::find(arrived_, 0) - arrived_.begin();
      to.append(std::span{waiting_}.first(ready * bytes_));
      arrived_.erase(arrived_.begin(), arrived_.begin() + ready);
      waiting_.erase(waiting_.begin(), waiting_.begin() + ready * bytes_);
      first_ += ready;
    };
  }

  int64_t bytes_;
  int64_t first_ = 0;
  std::vector<b8> arrived_;
  std::vector<u8> waiting_;
};

}  // namespace

Stream binned(Builder& graph, const Stream& in, std::shared_ptr<SerialHostStage> producer,
              const std::shared_ptr<Bins>& bins, int64_t guess) {
  const int64_t frame = bins->options().room.frame;
  return graph.through_host(in, std::move(producer), bins, DType::uint8, {frame},
                            bins->options().parts * ceil_div(guess, frame));
}

ParallelHostStage::Rest Collector::digest(int64_t offset, ConstBytes from) {
  const Bins::Options& options = bins_->options();
  const int64_t frame = offset / options.room.result;
  const Bin& bin = bins_->bin_of(frame);
  const u8* data = bin.fits(options.room) ? from.data() : nullptr;
  return [this, frame, rest = collect({bin, frame % options.parts, data})](Store& to) {
    rest(to);
    bins_->retire(frame);
  };
}

std::shared_ptr<SerialHostStage> in_input_order(std::shared_ptr<Bins> bins, int64_t result_bytes) {
  return std::make_shared<InputOrder>(std::move(bins), result_bytes);
}

std::vector<Key> interval_keys() {
  return {{"intervals", Key::Takes::anything,
           "How records are binned by cost: `none`, `uniform`, `geometric`, `quantile`, or a list "
           "of the costs at which bins start.",
           "geometric"},
          {"interval_count", Key::Takes::integer, "Bins, unless `intervals` is a list.", "16"}};
}

Bins::Options bin_options(const Args& args, Grain grain, int64_t frame_bytes) {
  const Intervals intervals = parse_intervals(args);
  const int64_t frame = round_up(std::max<int64_t>(frame_bytes, 1), KiB);
  return {{frame}, intervals, std::min(4 * frame * intervals.count, 8 * grain.most)};
}

}  // namespace flowrun
