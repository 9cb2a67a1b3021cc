#include "runtime/io/recording.hpp"

namespace flowrun {

class Recording::Replay final : public Feed {
 public:
  Replay(std::shared_ptr<Recording> of, bool last) : of_{std::move(of)}, last_{last} {}

  size_t read(Bytes to, const Stopping& stopping) override {
    if (position_ < of_->kept_) {
      to = to.first(std::min(std::ssize(to), of_->kept_ - position_));
      of_->scratch_.read_at(position_, to);
    } else if (last_) {
      return of_->feed_->read(to, stopping);
    } else {
      to = to.first(of_->feed_->read(to, of_->stopping_));
      of_->scratch_.write_at(position_, to);
      of_->kept_ += std::ssize(to);
    }
    position_ += std::ssize(to);
    return to.size();
  }

 private:
  std::shared_ptr<Recording> of_;
  bool last_;
  int64_t position_ = 0;
};

std::shared_ptr<Feed> Recording::replay(bool last) {
  return std::make_shared<Replay>(shared_from_this(), last);
}

}  // namespace flowrun
