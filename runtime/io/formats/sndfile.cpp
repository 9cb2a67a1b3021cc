#include "runtime/io/formats/sndfile.hpp"

#include <sndfile.h>

#include <cstring>
#include <mutex>

#include "runtime/base/library.hpp"

namespace flowrun {
namespace {

struct Sndfile {
  Library library{{"libsndfile.so.1"}, "this encoding needs libsndfile (apt install libsndfile1)"};
  decltype(&sf_open) open = FLOWRUN_SYMBOL(library, sf_open);
  decltype(&sf_close) close = FLOWRUN_SYMBOL(library, sf_close);
  decltype(&sf_seek) seek = FLOWRUN_SYMBOL(library, sf_seek);
  decltype(&sf_readf_short) read = FLOWRUN_SYMBOL(library, sf_readf_short);
  decltype(&sf_strerror) error = FLOWRUN_SYMBOL(library, sf_strerror);
};

const Sndfile& sndfile() {
  static const Sndfile kFunctions;
  return kFunctions;
}

class SoundSource final : public Source {
 public:
  explicit SoundSource(const std::string& path)
      : path_{path}, file_{sndfile().open(path.c_str(), SFM_READ, &info_), sndfile().close} {
    if (!file_) throw InputError{sndfile().error(nullptr)};
    if (info_.seekable == 0)
      throw InputError{"its encoding can only be read from the start; convert it to PCM"};
  }

  Shape shape() const {
    return info_.channels == 1 ? Shape{info_.frames} : Shape{info_.frames, info_.channels};
  }

  void read(int64_t offset, Bytes to) override {
    const std::scoped_lock lock{mutex_};
    const int64_t frame_bytes = 2 * int64_t{info_.channels};
    while (!to.empty()) {
      const int64_t skipped = offset % frame_bytes;
      const int64_t frames = std::min(ceil_div(skipped + std::ssize(to), frame_bytes),
                                      std::ssize(samples_) / info_.channels);
      if (sndfile().seek(file_.get(), offset / frame_bytes, SEEK_SET) < 0 ||
          sndfile().read(file_.get(), samples_.data(), frames) != frames)
        throw InputError{fmt::format("can't read '{}': its samples are damaged", path_)};
      const int64_t size = std::min(frames * frame_bytes - skipped, std::ssize(to));
      std::memcpy(to.data(), reinterpret_cast<const u8*>(samples_.data()) + skipped, size);
      to = to.subspan(size);
      offset += size;
    }
  }

 private:
  std::string path_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_;
  std::mutex mutex_;
  std::array<i16, 32768> samples_{};
};

}  // namespace

FoundArray locate_with_sndfile(const std::string& path) {
  return {{DType::int16, false, SoundSource{path}.shape()},
          {},
          {[path] { return std::make_shared<SoundSource>(path); }, sizeof(SoundSource)}};
}

}  // namespace flowrun
