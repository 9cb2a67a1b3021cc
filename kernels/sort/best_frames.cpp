#include "kernels/sort/best_frames.hpp"

namespace flowrun::sort {
namespace {

class BestFrames final : public SerialHostStage {
 public:
  BestFrames(const Order& order, int64_t limit)
      : order_{order}, most_{static_cast<size_t>(limit * order.frame_bytes)} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(best_); }
  bool rewind() override {
    best_.clear();
    return true;
  }

  void put(ConstBytes from, Store&) override {
    for (size_t at = 0; at < from.size(); at += most_)
      merge(from.subspan(at, std::min(most_, from.size() - at)));
  }
  void end(Store& to) override { to.append(best_); }

 private:
  u64 key(ConstBytes frames) const { return order_.wide_key_at(&frames[order_.key_offset]); }

  void merge(ConstBytes later) {
    const auto frame = static_cast<size_t>(order_.frame_bytes);
    ConstBytes earlier = best_;
    if (earlier.size() == most_ && key(later) >= key(earlier.last(frame))) return;
    merged_.resize(std::min(most_, earlier.size() + later.size()));
    for (size_t at = 0; at < merged_.size(); at += frame) {
      ConstBytes& next =
          earlier.empty() || (!later.empty() && key(later) < key(earlier)) ? later : earlier;
      std::memcpy(&merged_[at], next.data(), frame);
      next = next.subspan(frame);
    }
    best_.swap(merged_);
  }

  Order order_;
  size_t most_;
  std::vector<u8> best_;
  std::vector<u8> merged_;
};

}  // namespace

std::shared_ptr<SerialHostStage> best_frames(const Order& order, int64_t limit) {
  return std::make_shared<BestFrames>(order, limit);
}

}  // namespace flowrun::sort
