#include "runtime/io/formats/file_sink.hpp"

#include <numeric>

#include "runtime/cluster/ranks.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun {

// The output is synced in the end anyway, so a large one gains nothing from the page cache.
BinarySink::BinarySink(OutputFile file, ArrayInfo array, IoMode mode, MakeHeader header,
                       MakeTrailer trailer)
    : FileSink{std::move(file)},
      array_{std::move(array)},
      make_header_{std::move(header)},
      make_trailer_{std::move(trailer)},
      bytes_{array_.known_bytes()},
      direct_{file_.is_regular() && file_.is_seekable() &&
              (mode == IoMode::direct || (mode == IoMode::automatic && bytes_ >= kLargeFile))},
      start_{std::ssize(this->header(0))} {}

void require_length(const OutputFile& file, const ArrayInfo& array) {
  if (!array.frames && !file.can_rewrite_header()) {
    throw InputError{
        "this format needs the length first, which isn't known; write raw data to the pipe, or "
        "write to a file"};
  }
}

void require_whole(const OutputFile& file, std::string_view format) {
  if (file.is_live())
    throw InputError{
        fmt::format("a {} file is valid only once it is whole, so it can't be live", format)};
}

std::string BinarySink::header(int64_t frames) const {
  // A large file's data starts on a page, so its chunks can be written directly.
  const bool large = array_.known_bytes() >= kLargeFile;
  return make_header_ ? make_header_(frames, large ? kPageBytes : 1) : "";
}

bool BinarySink::rewrites_header() const {
  return start_ > 0 &&
         (file_.is_seekable() || file_.is_live() || (!array_.frames && file_.can_rewrite_header()));
}

// Frames of packed values are valid only where they end with a byte.
void BinarySink::publish(int64_t frames) {
  const int64_t frame_bits = elements(array_.frame) * info(array_.dtype).bits;
  frames = round_down(frames, 8 / std::gcd(frame_bits, 8));
  if (start_ > 0) file_.write_header(header(frames));
  int64_t bytes = frames * frame_bits / 8;
  if (make_trailer_)
    make_trailer_(bytes, start_, [&](std::string_view text) { bytes += std::ssize(text); });
  file_.publish(start_ + bytes);
}

Sink::Roles BinarySink::roles() {
  Roles roles = FileSink::roles();
  if (file_.is_seekable()) roles.order = Order::any;
  if (direct_) roles.disk = this;
  roles.shareable = this;
  return roles;
}

void BinarySink::open(const Stopping& stopping) {
  FileSink::open(stopping);
  if (file_.is_live()) {
    if (start_ > 0) file_.write_header(header(0));
    if (file_.replaces().empty()) publish(0);  // an old file stays until there is data
    return;
  }
  if (!file_.is_seekable()) {
    const std::string bytes = header(array_.frames.value_or(0));
    return rewrites_header() ? file_.write_header(bytes) : file_.append(bytes);
  }
  if (bytes_ > 0) file_.reserve(start_ + bytes_);
  if (direct_) file_.bypass_cache();
}

bool BinarySink::share(Ranks& ranks) {
  if (ranks.least(is_ordered() ? 0 : 1) == 0 || !file_.share(ranks)) return false;
  if (direct_ && !ranks.is_first()) file_.bypass_cache();
  return true;
}

void BinarySink::put(int64_t offset, ConstBytes from) {
  file_.is_seekable() ? file_.write_at(start_ + offset, from) : file_.append(from);
  if (!file_.is_live()) return;
  publish(8 * (offset + std::ssize(from)) / (elements(array_.frame) * info(array_.dtype).bits));
}

int64_t BinarySink::page_offset(int64_t offset) const { return (start_ + offset) % kPageBytes; }

void BinarySink::put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) {
  disk.transfer(Disk::Direction::write, file_.file(), start_ + offset,
                {const_cast<u8*>(from.data()), from.size()},
                std::make_shared<DoneGroup>(std::move(done)));
}

void BinarySink::sync() {
  int64_t end = bytes_;
  const Append append = [&](std::string_view text) {
    if (!text.empty()) put(std::exchange(end, end + std::ssize(text)), as_bytes(text));
  };
  if (make_trailer_) make_trailer_(bytes_, start_, append);
  if (rewrites_header()) file_.write_header(header(bytes_ / array_.frame_bytes()));
  FileSink::sync();
}

}  // namespace flowrun
