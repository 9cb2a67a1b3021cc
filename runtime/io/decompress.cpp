#include "runtime/io/decompress.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/base/text.hpp"
#include "runtime/io/file_source.hpp"

namespace flowrun {
namespace {

constexpr size_t kSignatureBytes = 4;

class Codec {
 public:
  virtual ~Codec() = default;
  // Advances both spans. Returns whether the data could end here.
  virtual bool decode(ConstBytes& from, Bytes& to) = 0;
};

class Gzip final : public Codec {
 public:
  Gzip() {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc{};
  }
  ~Gzip() override { inflateEnd(&stream_); }

  bool decode(ConstBytes& from, Bytes& to) override {
    // Tapes and tar pad a file with zeros after its last member.
    while (between_members_ && !from.empty() && from[0] == 0) from = from.subspan(1);
    if (between_members_ && from.empty()) return true;
    stream_.next_in = from.data();
    stream_.avail_in = static_cast<uInt>(from.size());
    stream_.next_out = to.data();
    stream_.avail_out = static_cast<uInt>(std::min<size_t>(to.size(), GiB));
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      throw InputError{stream_.msg != nullptr ? stream_.msg : zError(result)};
    from = from.last(stream_.avail_in);
    to = to.subspan(stream_.next_out - to.data());
    between_members_ = result == Z_STREAM_END;
    if (between_members_) inflateReset(&stream_);
    return between_members_;
  }

 private:
  z_stream stream_{};
  bool between_members_ = false;
};

class Zstandard final : public Codec {
 public:
  bool decode(ConstBytes& from, Bytes& to) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(result) != 0) throw InputError{ZSTD_getErrorName(result)};
    from = from.subspan(in.pos);
    to = to.subspan(out.pos);
    return result == 0;
  }

 private:
  std::shared_ptr<ZSTD_DCtx> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Plain final : public Codec {
 public:
  bool decode(ConstBytes& from, Bytes& to) override {
    const size_t count = std::min(from.size(), to.size());
    std::memcpy(to.data(), from.data(), count);
    from = from.subspan(count);
    to = to.subspan(count);
    return true;
  }
};

// None if the bytes aren't compressed.
std::unique_ptr<Codec> codec_for(ConstBytes start) {
  const std::string_view text{reinterpret_cast<const char*>(start.data()), start.size()};
  if (text.starts_with("\x1f\x8b")) return std::make_unique<Gzip>();
  const bool is_skippable_frame =  // as pzstd writes first
      text.size() >= kSignatureBytes && (start[0] & 0xf0) == 0x50 &&
      text.substr(1, 3) == "\x2a\x4d\x18";
  if (is_skippable_frame || text.starts_with("\x28\xb5\x2f\xfd"))
    return std::make_unique<Zstandard>();
  return nullptr;
}

class Decompressor final : public Feed {
 public:
  explicit Decompressor(File file) : name_{file.name()}, pipe_{std::move(file)} {}

  size_t read(Bytes to, const Stopping& stopping) override {
    if (!codec_) recognise(stopping);
    Bytes room = to;
    while (room.size() == to.size()) {
      // A codec may still hold output after its input has run out.
      if (!unread_.empty() || !may_end_) decode(room);
      if (room.size() < to.size() || !unread_.empty()) continue;
      unread_ = std::span{buffer_}.first(pipe_.read(buffer_, stopping));
      if (!unread_.empty()) continue;
      if (may_end_) break;
      throw InputError{fmt::format("can't read '{}': its compressed data is truncated", name_)};
    }
    return to.size() - room.size();
  }

 private:
  void recognise(const Stopping& stopping) {
    size_t count = 0;
    for (size_t more = 1; more > 0 && count < kSignatureBytes; count += more)
      more = pipe_.read(std::span{buffer_}.subspan(count), stopping);
    unread_ = std::span{buffer_}.first(count);
    codec_ = codec_for(unread_);
    if (!codec_) codec_ = std::make_unique<Plain>();
  }

  void decode(Bytes& room) {
    try {
      may_end_ = codec_->decode(unread_, room);
    } catch (const InputError& error) {
      throw InputError{
          fmt::format("can't read '{}': its compressed data is damaged: {}", name_, error.what())};
    }
  }

  std::string name_;
  PipeFeed pipe_;
  std::vector<u8> buffer_ = std::vector<u8>(256 * KiB);
  ConstBytes unread_;
  std::unique_ptr<Codec> codec_;
  bool may_end_ = true;
};

}  // namespace

bool is_compressed(const File& file) {
  std::array<u8, kSignatureBytes> start{};
  if (file.size() >= std::ssize(start)) file.read_at(0, start);
  return codec_for(start) != nullptr;
}

std::shared_ptr<Feed> decompressed(File file) {
  return std::make_shared<Decompressor>(std::move(file));
}

}  // namespace flowrun
