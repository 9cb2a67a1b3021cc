// FLAC, which libsndfile decodes. Its frames are independent, so each thread seeks with a handle of
// its own.
#include <fcntl.h>

#include <array>

#include "runtime/io/formats/decoder_pool.hpp"
#include "runtime/io/formats/sndfile.hpp"

namespace flowrun {
namespace {

class Decoder {
 public:
  explicit Decoder(const std::string& path)
      : file_{File::open(path, O_RDONLY)},
        sound_{sndfile().open_descriptor(file_.descriptor(), SFM_READ, &info_, SF_FALSE),
               sndfile().close} {
    if (!sound_)
      throw InputError{
          fmt::format("it is not FLAC that libsndfile reads: {}", sndfile().error(nullptr))};
    if ((info_.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_FLAC)
      throw InputError{"it is not a FLAC file"};
    if (info_.frames <= 0 || info_.frames > kMaxElements)
      throw InputError{
          "its header lacks its length, as when it was saved from a pipe; pipe it in through flac "
          "-dc"};
  }

  // Samples fill the top of their type, as in a .wav file.
  Header header() const {
    Header header{is_wide() ? DType::int32 : DType::int16, false, {info_.frames}};
    if (info_.channels > 1) header.shape.push_back(info_.channels);
    header.meta.adopt("sample_rate", int64_t{info_.samplerate}, 1);
    header.meta.wav_dtype = is_wide() ? "int24" : "int16";
    return header;
  }

  int64_t position() const { return position_; }

  void read(int64_t first, int64_t most, u8* to) {
    const int64_t count = std::min(most, info_.frames - first);
    const Sndfile& library = sndfile();
    if (first != position_ && library.seek(sound_.get(), first, SEEK_SET) != first) damaged();
    const int64_t got = is_wide()
                            ? library.read_ints(sound_.get(), reinterpret_cast<i32*>(to), count)
                            : library.read_shorts(sound_.get(), reinterpret_cast<i16*>(to), count);
    if (got != count || library.error_number(sound_.get()) != SF_ERR_NO_ERROR) damaged();
    position_ = first + count;
  }

 private:
  [[noreturn]] static void damaged() { throw InputError{"its samples are damaged or truncated"}; }
  bool is_wide() const { return (info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_24; }

  File file_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound_;
  int64_t position_ = 0;
};

struct Decoders {
  void make(const Shape& origin, Bytes to) {
    pool.use(
        path, [&](const Decoder& decoder) { return decoder.position() == origin[0]; },
        [&](Decoder& decoder) { decoder.read(origin[0], frames, to.data()); });
  }

  std::string path;
  int64_t frames;  // in a tile
  DecoderPool<Decoder> pool{};
};

FoundArray locate(const std::string& path, const std::string&, Allowance) {
  constexpr int64_t kFramesWorthASeek = 1 << 18;
  Decoder decoder{path};
  FoundArray found{decoder.header()};
  const Shape& shape = found.header.shape;
  // A file that is shorter than it says is refused before the run.
  std::array<i32, 8> last{};
  decoder.read(shape[0] - 1, 1, reinterpret_cast<u8*>(last.data()));
  Tiling grid{shape, shape, bytes_of(found.header.dtype, 1)};
  const int64_t frames = grid.tile[0] = std::min(shape[0], kFramesWorthASeek);
  found.stored = std::make_shared<StoredArray>(
      made_by<Decoders>(grid, [=] { return std::make_shared<Decoders>(path, frames); }));
  return found;
}

}  // namespace

Format flac_format() {
  return {.name = "flac",
          .extensions = {".flac"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = locate};
}

}  // namespace flowrun
