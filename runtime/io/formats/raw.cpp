#include "runtime/device/host_memory.hpp"
#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {

// The output is synced in the end anyway, so a large one gains nothing from the page cache.
BinarySink::BinarySink(OutputFile file, ArrayInfo array, IoMode mode, MakeHeader header)
    : FileSink{std::move(file)},
      array_{std::move(array)},
      make_header_{std::move(header)},
      bytes_{array_.frames.value_or(0) * array_.frame_bytes()},
      direct_{file_.is_regular() &&
              (mode == IoMode::direct || (mode == IoMode::automatic && bytes_ >= kLargeFile))},
      start_{std::ssize(this->header(0))} {
  if (make_header_ && !array_.frames && !file_.is_seekable()) {
    throw InputError{
        "this format needs the length first, which isn't known; write raw data to the pipe, or "
        "write to a file"};
  }
}

std::string BinarySink::header(int64_t frames) const {
  // A large file's data starts on a page, so its chunks can be written directly.
  const bool large = array_.frames.value_or(0) * array_.frame_bytes() >= kLargeFile;
  return make_header_ ? make_header_(frames, large ? kPageBytes : 1) : "";
}

Sink::Needs BinarySink::needs() const {
  return file_.is_seekable() ? Needs{.disk = direct_} : FileSink::needs();
}

void BinarySink::open(const Stopping& stopping) {
  FileSink::open(stopping);
  if (!file_.is_seekable()) file_.append(header(array_.frames.value_or(0)));
  if (bytes_ > 0) file_.reserve(start_ + bytes_);
  if (direct_) file_.bypass_cache();
}

void BinarySink::put(int64_t offset, ConstBytes from) {
  file_.is_seekable() ? file_.file()->buffered.write_at(start_ + offset, from) : file_.append(from);
}

int64_t BinarySink::page_offset(int64_t offset) const { return (start_ + offset) % kPageBytes; }

void BinarySink::put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) {
  disk.transfer(Disk::Direction::write, file_.file(), start_ + offset,
                {const_cast<u8*>(from.data()), from.size()},
                std::make_shared<DoneGroup>(std::move(done)));
}

void BinarySink::sync() {
  if (file_.is_seekable()) file_.append(header(bytes_ / array_.frame_bytes()));
  FileSink::sync();
}

Format raw_format() {
  return {"raw",
          {"", ".bin", ".raw", ".dat"},
          nullptr,
          [](DType dtype) { return dtype; },
          [](OutputFile file, const ArrayInfo& array, IoMode mode) -> std::shared_ptr<Sink> {
            return std::make_shared<BinarySink>(std::move(file), array, mode);
          }};
}

}  // namespace flowrun
