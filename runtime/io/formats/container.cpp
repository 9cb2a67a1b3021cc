#include "runtime/io/formats/container.hpp"

#include <utility>

namespace flowrun {

// One array's sink.
class Container::Member final : public Sink, Shareable {
 public:
  Member(std::shared_ptr<Container> container, size_t index)
      : container_{std::move(container)},
        index_{index},
        array_{container_->arrays_[index]},
        pitch_{array_.pitch()},
        // Counting the frames takes one tile at a time.
        any_order_{array_.info.frames && container_->takes_any_order(array_)} {}

  Roles roles() override {
    return {.order = any_order_ ? Order::any : Order::in_order,
            .file = container_.get(),
            .shareable = any_order_ ? this : nullptr};
  }

  bool can_resume() const override { return container_->can_resume(); }
  void archive(Archive& archive) override {
    archive(array_.frames_put);
    container_->archive(index_, archive);
  }

  void open(const Stopping&) override {
    if (is_first_to(Phase::open)) container_->open();
  }

  bool share(Ranks& ranks) override {
    if (!container_->is_shared_) container_->is_shared_ = container_->share(ranks);
    return *container_->is_shared_;
  }

  void put(int64_t, ConstBytes from) override {
    for (; !from.empty(); from = from.subspan(pitch_)) {
      const EncodedTile tile = EncodedTile::at(from.data());
      if (tile.bytes.empty()) continue;
      if (!array_.info.frames) array_.frames_put = tile.frames;
      container_->put(index_, tile);
    }
  }

  // What it replaces may have changed during the job.
  void sync() override {
    if (!is_first_to(Phase::synced)) return;
    container_->sync();
    container_->refuse_to_lose_content();
  }

  void commit() override {
    if (is_first_to(Phase::committed)) container_->commit();
  }

 private:
  bool is_first_to(Phase phase) { return std::exchange(container_->phase_, phase) != phase; }

  std::shared_ptr<Container> container_;
  size_t index_;
  OutputArray& array_;
  int64_t pitch_;
  bool any_order_;
};

std::shared_ptr<Sink> Container::add(OutputArray array) {
  const std::string name = array.name();
  for (const OutputArray& earlier : arrays_) {
    const std::string other = earlier.name();
    if (other == name) throw InputError{fmt::format("the dataset '{}' is written twice", name)};
    if (other.starts_with(name + "/") || name.starts_with(other + "/")) {
      throw InputError{
          fmt::format("of the datasets '{}' and '{}', one would lie in the other", other, name)};
    }
  }
  arrays_.push_back(std::move(array));
  return std::make_shared<Member>(shared_from_this(), arrays_.size() - 1);
}

bool is_plain_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  const auto is_reserved = [](char c) { return c == '/' || static_cast<u8>(c) < ' '; };
  return !name.empty() && name.size() <= kLongest && !name.starts_with('.') &&
         !name.starts_with("__") && name != "zarr.json" && std::ranges::none_of(name, is_reserved);
}

void refuse_to_replace(const std::string& path, const std::string& other_content) {
  throw InputError{fmt::format(
      "'{}' holds {}, which replacing it would lose; write to another file", path, other_content)};
}

}  // namespace flowrun
