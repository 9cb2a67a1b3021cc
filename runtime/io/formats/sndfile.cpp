#include "runtime/io/formats/sndfile.hpp"

#include <cstring>
#include <filesystem>
#include <mutex>

namespace flowrun {
namespace {

[[noreturn]] void damaged() { throw InputError{"its samples are damaged"}; }

class Sound {
 public:
  explicit Sound(const std::string& path)
      : path_{path}, file_{sndfile().open(path.c_str(), SFM_READ, &info_), sndfile().close} {
    if (!file_) throw InputError{sndfile().error(nullptr)};
  }

  DType dtype() const { return is_mpeg() ? DType::float32 : DType::int16; }
  Shape shape() const {
    return info_.channels == 1 ? Shape{info_.frames} : Shape{info_.frames, info_.channels};
  }

  void make(const Shape& origin, Bytes to) {
    const int64_t offset = origin[0] * frame_bytes();
    to = to.first(std::min(std::ssize(to), info_.frames * frame_bytes() - offset));
    const std::scoped_lock lock{mutex_};
    // An MP3 frame depends on earlier ones, so seeking changes its samples.
    info_.seekable != 0 && !is_mpeg() ? read_by_seeking(offset, to) : read_in_order(offset, to);
  }

 private:
  bool is_mpeg() const { return (info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_MPEG_LAYER_III; }
  int64_t frame_bytes() const { return bytes_of(dtype(), info_.channels); }

  // The next whole frames that cover so many bytes, or as many as the buffer holds.
  ConstBytes decode(int64_t bytes) {
    const int64_t frames = std::min(ceil_div(bytes, frame_bytes()), kBufferBytes / frame_bytes());
    const sf_count_t got =
        is_mpeg() ? sndfile().read_floats(file_.get(), reinterpret_cast<f32*>(buffer_), frames)
                  : sndfile().read_shorts(file_.get(), reinterpret_cast<i16*>(buffer_), frames);
    if (got != frames) damaged();
    return {buffer_, static_cast<size_t>(frames * frame_bytes())};
  }

  void read_by_seeking(int64_t offset, Bytes to) {
    while (!to.empty()) {
      if (sndfile().seek(file_.get(), offset / frame_bytes(), SEEK_SET) < 0) damaged();
      const int64_t skipped = offset % frame_bytes();
      const ConstBytes samples = decode(skipped + std::ssize(to)).subspan(skipped);
      const int64_t size = std::min(std::ssize(samples), std::ssize(to));
      std::memcpy(to.data(), samples.data(), size);
      to = to.subspan(size);
      offset += size;
    }
  }

  // Chunks are asked for in any order, so what has been decoded is kept in a file.
  void read_in_order(int64_t offset, Bytes to) {
    if (!decoded_) {
      const std::string folder = std::filesystem::temp_directory_path();
      decoded_ = File::unnamed(folder, 0600, "the decoded samples of " + path_);
      if (!decoded_) throw IoError{failure_text("create a file in", folder, errno)};
    }
    while (decoded_bytes_ < offset + std::ssize(to)) {
      const ConstBytes samples = decode(offset + std::ssize(to) - decoded_bytes_);
      decoded_.write_at(decoded_bytes_, samples);
      decoded_bytes_ += std::ssize(samples);
    }
    decoded_.read_at(offset, to);
  }

  static constexpr int64_t kBufferBytes = 65536;

  std::string path_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_;
  std::mutex mutex_;
  alignas(f32) u8 buffer_[kBufferBytes]{};
  File decoded_;
  int64_t decoded_bytes_ = 0;
};

}  // namespace

FoundArray locate_with_sndfile(const std::string& path) {
  constexpr int64_t kSamplesInATile = 32768;
  const Sound sound{path};
  Tiling grid{sound.shape(), sound.shape(), bytes_of(sound.dtype(), 1)};
  grid.tile[0] = ceil_div(kSamplesInATile, elements(std::span{grid.shape}.subspan(1)));
  FoundArray found{{sound.dtype(), false, sound.shape()}};
  found.stored = std::make_shared<StoredArray>(
      made_by<Sound>(grid, [path] { return std::make_shared<Sound>(path); }));
  return found;
}

}  // namespace flowrun
