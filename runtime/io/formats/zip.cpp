#include "runtime/io/formats/zip.hpp"

#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun {
namespace {

constexpr int64_t kLongestDirectory = 256 * MiB;

[[noreturn]] void damaged() { throw InputError{"the zip file is damaged or truncated"}; }

std::string record_at(const File& file, u64 offset, u64 count) {
  const u64 size = file.size();
  if (count > size || offset > size - count) damaged();
  return bytes_at(file, static_cast<int64_t>(offset), static_cast<int64_t>(count));
}

std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) damaged();
  const std::string_view first = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return first;
}

template <class T>
u64 field(std::string_view record, size_t at) {
  return from_bytes<T>(record.substr(at));
}

std::string central_directory(const File& file) {
  constexpr int64_t kEndBytes = 22;
  constexpr int64_t kLocatorBytes = 20;
  constexpr int64_t kLongestComment = 0xffff;
  const int64_t count = std::min(file.size(), kLocatorBytes + kEndBytes + kLongestComment);
  const std::string tail = record_at(file, file.size() - count, count);
  const size_t end = count < kEndBytes ? tail.npos : tail.rfind("PK\5\6", count - kEndBytes);
  if (end == tail.npos) throw InputError{"it is not a whole zip file"};
  u64 disk = field<u16>(tail, end + 4);
  u64 size = field<u32>(tail, end + 12);
  u64 offset = field<u32>(tail, end + 16);
  if (end >= kLocatorBytes && tail.compare(end - kLocatorBytes, 4, "PK\6\7") == 0) {
    const std::string zip64 = record_at(file, field<u64>(tail, end - kLocatorBytes + 8), 56);
    if (!zip64.starts_with("PK\6\6")) damaged();
    disk = field<u32>(zip64, 16);
    size = field<u64>(zip64, 40);
    offset = field<u64>(zip64, 48);
  }
  if (disk != 0) throw InputError{"it is one part of a zip file that is split"};
  if (size > kLongestDirectory) {
    throw InputError{
        fmt::format("its list of members is longer than {}", size_text(kLongestDirectory))};
  }
  return record_at(file, offset, size);
}

// Each number that 32 bits can't hold is in an extra field.
void widen(ZipMember& member, std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view header = take(extras, 4);
    std::string_view data = take(extras, field<u16>(header, 2));
    if (field<u16>(header, 0) != 1) continue;
    for (u64* number : {&member.bytes, &member.stored_bytes, &member.header_offset}) {
      if (*number == 0xffffffff) *number = from_bytes<u64>(take(data, 8));
    }
  }
}

class MemberFeed final : public Feed {
 public:
  MemberFeed(const ZipMember& member, File file) : member_{member}, file_{std::move(file)} {
    const int64_t data = member.place_in(file_).data;
    unread_ = {data, data + static_cast<int64_t>(member.stored_bytes)};
    isal_inflate_init(&state_);
  }

  size_t read(Bytes to, const Stopping&) override {
    const size_t count = member_.method == ZipMember::kStored ? fetch(to) : inflate(to);
    checksum_ = crc32_gzip_refl(checksum_, to.data(), count);
    if (count == 0 && checksum_ != member_.checksum)
      throw InputError{"the zip file is damaged: a checksum is wrong"};
    return count;
  }

 private:
  size_t fetch(Bytes to) {
    to = to.first(std::min(std::ssize(to), unread_.size()));
    file_.read_at(std::exchange(unread_.begin, unread_.begin + std::ssize(to)), to);
    return to.size();
  }

  size_t inflate(Bytes to) {
    state_.next_out = to.data();
    state_.avail_out = std::min<size_t>(to.size(), GiB);
    while (state_.next_out == to.data() && state_.block_state != ISAL_BLOCK_FINISH) {
      if (state_.avail_in == 0) {
        state_.next_in = buffer_.data();
        state_.avail_in = fetch(buffer_);
      }
      const bool is_drained = state_.avail_in == 0;
      if (isal_inflate(&state_) != ISAL_DECOMP_OK) damaged();
      if (is_drained && state_.next_out == to.data() && state_.block_state != ISAL_BLOCK_FINISH)
        damaged();
    }
    return state_.next_out - to.data();
  }

  ZipMember member_;
  File file_;
  Range unread_;
  u32 checksum_ = 0;
  inflate_state state_{};
  std::vector<u8> buffer_ = std::vector<u8>(64 * KiB);
};

}  // namespace

ZipMember::Place ZipMember::place_in(const File& file) const {
  if (is_encrypted) throw InputError{"the zip file is encrypted"};
  if (method != kStored && method != kDeflated) {
    throw InputError{
        fmt::format("the zip file uses compression method {}, and flowrun reads only "
                    "members that are stored or deflated",
                    method)};
  }
  const std::string header = record_at(file, header_offset, 30);
  if (!header.starts_with("PK\3\4")) damaged();
  const u64 data = header_offset + 30 + field<u16>(header, 26) + field<u16>(header, 28);
  u64 end = data + stored_bytes;
  if (const bool checksum_follows = (field<u16>(header, 6) & 8) != 0; checksum_follows)
    end += record_at(file, end, 4) == "PK\7\b" ? 8 : 4;
  if (std::cmp_greater(end, file.size())) damaged();
  return {
      {file.name(), static_cast<int64_t>(header_offset), static_cast<int64_t>(end - header_offset)},
      static_cast<int64_t>(data)};
}

std::shared_ptr<Feed> ZipMember::open(const std::string& path) const {
  return std::make_shared<MemberFeed>(*this, File::open(path, O_RDONLY));
}

std::map<std::string, ZipMember> zip_members(const File& file) {
  std::map<std::string, ZipMember> members;
  const std::string directory = central_directory(file);
  for (std::string_view rest = directory; !rest.empty();) {
    const std::string_view record = take(rest, 46);
    if (!record.starts_with("PK\1\2")) damaged();
    ZipMember member{field<u32>(record, 24), field<u32>(record, 20),
                     field<u32>(record, 42), field<u16>(record, 10),
                     field<u32>(record, 16), (field<u16>(record, 8) & 1) != 0};
    std::string_view name = take(rest, field<u16>(record, 28));
    widen(member, take(rest, field<u16>(record, 30)));
    take(rest, field<u16>(record, 32));  // a comment
    if (std::max({member.bytes, member.stored_bytes, member.header_offset}) > kMaxElements)
      damaged();
    if (name.starts_with("./")) name.remove_prefix(2);
    members[std::string{name}] = member;
  }
  return members;
}

}  // namespace flowrun
