#include "runtime/io/decompress.hpp"

#include <fmt/format.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <array>
#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/base/text.hpp"
#include "runtime/io/file_source.hpp"

namespace flowrun {
namespace {

constexpr size_t kSignatureBytes = 4;

// Sound data that would take more memory to decode than is set aside for it.
struct WindowTooLong : std::exception {};

class Codec {
 public:
  virtual ~Codec() = default;
  // Advances both spans. Returns whether the data could end here.
  virtual bool decode(ConstBytes& from, Bytes& to) = 0;
};

class Gzip final : public Codec {
 public:
  bool decode(ConstBytes& from, Bytes& to) override {
    if (!in_member_) {
      // Tapes and tar pad a file with zeros after its last member.
      while (header_.empty() && !from.empty() && from[0] == 0) from = from.subspan(1);
      if (!from.empty()) in_member_ = read_header(from);
      return !in_member_ && header_.empty();
    }
    state_.next_in = const_cast<u8*>(from.data());
    state_.avail_in = from.size();
    state_.next_out = to.data();
    state_.avail_out = std::min<size_t>(to.size(), GiB);
    const int result = isal_inflate(&state_);
    if (result != ISAL_DECOMP_OK)
      throw InputError{result == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "invalid block"};
    from = from.last(state_.avail_in);
    to = to.subspan(state_.next_out - to.data());
    in_member_ = state_.block_state != ISAL_BLOCK_FINISH;
    return !in_member_;
  }

 private:
  // The library wants a whole header at once, so more is gathered until it has one.
  bool read_header(ConstBytes& from) {
    const size_t taken = std::min(from.size(), header_.size() + 64);
    header_.insert(header_.end(), from.data(), from.data() + taken);
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    state_.next_in = header_.data();
    state_.avail_in = header_.size();
    isal_gzip_header fields{};
    const int result = isal_read_gzip_header(&state_, &fields);
    if (result < 0 || header_[0] != 0x1f || header_.size() > MiB)
      throw InputError{"invalid header"};
    const bool whole = result == ISAL_DECOMP_OK;
    from = from.subspan(taken - (whole ? state_.avail_in : 0));
    if (whole) header_.clear();
    return whole;
  }

  inflate_state state_{};
  std::vector<u8> header_;
  bool in_member_ = false;
};

class Zstandard final : public Codec {
 public:
  bool decode(ConstBytes& from, Bytes& to) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      throw WindowTooLong{};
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
  Decompressor(File file, const Decoders& decoders) : pipe_{std::move(file)} {
    if (decoders.threads > 1) frames_.emplace(pipe_.file(), decoders);
  }

  size_t read(Bytes to, const Stopping& stopping) override {
    if (frames_ && decoded_.empty()) take_frames();
    if (!decoded_.empty()) {
      Bytes room = to;
      Plain{}.decode(decoded_, room);
      return to.size() - room.size();
    }
    if (!codec_) recognise(stopping);
    Bytes room = to;
    while (room.size() == to.size()) {
      // A codec may still hold output after its input has run out.
      if (!unread_.empty() || !may_end_)
        blaming_the_data([&] { may_end_ = codec_->decode(unread_, room); });
      if (room.size() < to.size() || !unread_.empty()) continue;
      unread_ = std::span{buffer_}.first(pipe_.read(buffer_, stopping));
      if (!unread_.empty()) continue;
      if (may_end_) break;
      throw InputError{fmt::format("can't read '{}': its compressed data is truncated", name())};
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

  // Whatever follows the small frames is decoded in turn.
  void take_frames() {
    blaming_the_data([&] { decoded_ = frames_->next(); });
    if (!decoded_.empty()) return;
    lseek(pipe_.file().descriptor(), frames_->position(), SEEK_SET);
    if (frames_->position() > 0) codec_ = std::make_unique<Zstandard>();
    frames_.reset();
  }

  const std::string& name() const { return pipe_.file().name(); }

  void blaming_the_data(const std::function<void()>& decode) const {
    try {
      decode();
    } catch (const WindowTooLong&) {
      throw InputError{fmt::format(
          "can't read '{}': it was compressed with a window of over 128 MiB; pipe it in through "
          "zstd -dc --long=31",
          name())};
    } catch (const InputError& error) {
      throw InputError{
          fmt::format("can't read '{}': its compressed data is damaged: {}", name(), error.what())};
    }
  }

  PipeFeed pipe_;
  std::optional<ZstdFrames> frames_;
  ConstBytes decoded_;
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

std::shared_ptr<Feed> decompressed(File file, const Decoders& decoders) {
  return std::make_shared<Decompressor>(std::move(file), decoders);
}

}  // namespace flowrun
