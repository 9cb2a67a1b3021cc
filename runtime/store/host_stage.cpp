#include "runtime/store/host_stage.hpp"

#include <map>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

class HostStageSink final : public Sink, Previewer {
 public:
  HostStageSink(std::shared_ptr<Store> store, std::shared_ptr<SerialHostStage> stage)
      : store_{std::move(store)}, stage_{std::move(stage)} {
    stage_->space = &store_->space();
  }

  Roles roles() override { return {.order = Order::in_order, .previewer = this}; }
  bool can_resume() const override { return stage_->can_resume(); }
  bool rewind() override { return stage_->rewind() && store_->rewind(); }
  void archive(Archive& archive) override {
    stage_->archive(archive);
    store_->archive(archive);
  }
  void preview(int64_t offset, ConstBytes from) override { stage_->preview(offset, from); }
  void put(int64_t, ConstBytes from) override { stage_->put(from, *store_); }
  void end(int64_t) override {
    stage_->end(*store_);
    store_->close();
  }

 private:
  std::shared_ptr<Store> store_;
  std::shared_ptr<SerialHostStage> stage_;
};

// Large chunks are copied ahead of their order, so that the ordered part is only bookkeeping.
class CopyingSink final : public Sink, Previewer {
 public:
  explicit CopyingSink(std::shared_ptr<Store> store) : store_{std::move(store)} {}

  Roles roles() override { return {.order = Order::in_order, .previewer = this}; }
  bool can_resume() const override { return true; }
  bool rewind() override { return parcels_.empty() && store_->rewind(); }
  void archive(Archive& archive) override { store_->archive(archive); }

  void preview(int64_t offset, ConstBytes from) override {
    if (std::ssize(from) < 128 * KiB) return;
    Store::Parcel parcel = store_->wrap(from);
    const std::scoped_lock lock{mutex_};
    parcels_[offset] = std::move(parcel);
  }

  void put(int64_t offset, ConstBytes from) override {
    std::unique_lock lock{mutex_};
    auto wrapped = parcels_.extract(offset);
    lock.unlock();
    wrapped ? store_->append(std::move(wrapped.mapped())) : store_->append(from);
  }

  void end(int64_t) override { store_->close(); }

 private:
  std::shared_ptr<Store> store_;
  std::mutex mutex_;
  std::map<int64_t, Store::Parcel> parcels_;
};

}  // namespace

std::shared_ptr<Sink> sink_into(std::shared_ptr<Store> store,
                                std::shared_ptr<SerialHostStage> stage) {
  if (!stage) return std::make_shared<CopyingSink>(std::move(store));
  return std::make_shared<HostStageSink>(std::move(store), std::move(stage));
}

}  // namespace flowrun
