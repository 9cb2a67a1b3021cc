// Only the central directory is parsed here, so that members can be read and decoded like any other
// chunk, on many threads.
#include <fcntl.h>

#include <map>

#include "runtime/base/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/zarr/store.hpp"

namespace flowrun::zarr {
namespace {

constexpr int64_t kLongestDirectory = 256 * MiB;

[[noreturn]] void damaged() { throw InputError{"the zip file is damaged or truncated"}; }

std::string bytes_at(const File& file, u64 offset, u64 count) {
  const u64 size = file.size();
  if (count > size || offset > size - count) damaged();
  std::string bytes(count, '\0');
  file.read_at(static_cast<int64_t>(offset), {reinterpret_cast<u8*>(bytes.data()), count});
  return bytes;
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
  const std::string tail = bytes_at(file, file.size() - count, count);
  const size_t end = count < kEndBytes ? tail.npos : tail.rfind("PK\5\6", count - kEndBytes);
  if (end == tail.npos) throw InputError{"it is neither a folder nor a whole zip file"};
  u64 disk = field<u16>(tail, end + 4);
  u64 size = field<u32>(tail, end + 12);
  u64 offset = field<u32>(tail, end + 16);
  if (end >= kLocatorBytes && tail.compare(end - kLocatorBytes, 4, "PK\6\7") == 0) {
    const std::string zip64 = bytes_at(file, field<u64>(tail, end - kLocatorBytes + 8), 56);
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
  return bytes_at(file, offset, size);
}

struct Member {
  static constexpr u64 kStored = 0;
  static constexpr u64 kDeflated = 8;

  u64 bytes;
  u64 stored_bytes;
  u64 header_offset;
  u64 method;
  bool is_encrypted;

  // Each number that 32 bits can't hold is in an extra field.
  void widen(std::string_view extras) {
    while (extras.size() >= 4) {
      const std::string_view header = take(extras, 4);
      std::string_view data = take(extras, field<u16>(header, 2));
      if (field<u16>(header, 0) != 1) continue;
      for (u64* number : {&bytes, &stored_bytes, &header_offset}) {
        if (*number == 0xffffffff) *number = from_bytes<u64>(take(data, 8));
      }
    }
  }
};

class ZipStore final : public Store {
 public:
  explicit ZipStore(const std::string& path) : path_{path} {
    const File file = File::open(path, O_RDONLY);
    version_ = FileVersion::of(file);
    const std::string directory = central_directory(file);
    for (std::string_view rest = directory; !rest.empty();) add_member(rest);
    // Zipping a store's folder puts its name before every key.
    std::vector<std::string> top = folders_under("");
    std::erase(top, "__MACOSX");
    const auto is_at_top = [](const auto& member) {
      return member.first.find('/') == std::string::npos;
    };
    if (top.size() == 1 && std::ranges::none_of(members_, is_at_top)) root_ = top[0] + '/';
  }

  std::optional<Value> find(const std::string& key) const override {
    const auto found = members_.find(root_ + key);
    if (found == members_.end()) return std::nullopt;
    const Member& member = found->second;
    if (member.is_encrypted) throw InputError{"the zip file is encrypted"};
    if (member.method != Member::kStored && member.method != Member::kDeflated) {
      throw InputError{
          fmt::format("the zip file uses compression method {}, and flowrun reads only "
                      "members that are stored or deflated",
                      member.method)};
    }
    const File file = File::open(path_, O_RDONLY);
    const std::string header = bytes_at(file, member.header_offset, 30);
    if (!header.starts_with("PK\3\4")) damaged();
    const u64 data = member.header_offset + 30 + field<u16>(header, 26) + field<u16>(header, 28);
    u64 end = data + member.stored_bytes;
    if (const bool checksum_follows = (field<u16>(header, 6) & 8) != 0; checksum_follows)
      end += bytes_at(file, end, 4) == "PK\7\b" ? 8 : 4;
    Value value{{path_, static_cast<int64_t>(member.header_offset),
                 static_cast<int64_t>(end - member.header_offset)},
                static_cast<int64_t>(member.bytes),
                std::nullopt};
    if (member.method == Member::kStored) value.plain_offset = data;
    return value;
  }

  std::vector<std::string> folders_in(const std::string& folder) const override {
    return folders_under(root_ + folder);
  }

  bool has_folder(const std::string& folder) const override {
    const auto first = members_.lower_bound(root_ + folder);
    return first != members_.end() && first->first.starts_with(root_ + folder);
  }

  InputFile input_for(const std::string&) const override { return {path_, version_}; }

  std::vector<TileCodec> wrapping() const override { return {{TileCodec::Kind::zip_member}}; }

  bool compresses_any_in(const std::string& folder) const override {
    const std::string start = root_ + folder;
    return std::ranges::any_of(members_, [&](const auto& member) {
      return member.second.method != Member::kStored && member.first.starts_with(start) &&
             !member.first.ends_with("zarr.json");
    });
  }

  int64_t memory() const override { return memory_; }

 private:
  // A key that is written again is appended, so its last member counts.
  void add_member(std::string_view& directory) {
    constexpr int64_t kBytesForANode = 128;
    const std::string_view record = take(directory, 46);
    if (!record.starts_with("PK\1\2")) damaged();
    Member member{field<u32>(record, 24), field<u32>(record, 20), field<u32>(record, 42),
                  field<u16>(record, 10), (field<u16>(record, 8) & 1) != 0};
    std::string_view name = take(directory, field<u16>(record, 28));
    member.widen(take(directory, field<u16>(record, 30)));
    take(directory, field<u16>(record, 32));  // a comment
    if (std::max({member.bytes, member.stored_bytes, member.header_offset}) > kMaxElements)
      damaged();
    if (name.starts_with("./")) name.remove_prefix(2);
    members_[std::string{name}] = member;
    memory_ += kBytesForANode + std::ssize(name);
  }

  std::vector<std::string> folders_under(const std::string& start) const {
    std::vector<std::string> names;
    auto next = members_.lower_bound(start);
    while (next != members_.end() && next->first.starts_with(start)) {
      const size_t slash = next->first.find('/', start.size());
      if (slash == std::string::npos) {
        ++next;
        continue;
      }
      names.push_back(next->first.substr(start.size(), slash - start.size()));
      next = members_.lower_bound(start + names.back() + char{'/' + 1});
    }
    return names;
  }

  std::string path_;
  FileVersion version_;
  std::map<std::string, Member> members_;
  std::string root_;
  int64_t memory_ = 0;
};

}  // namespace

std::shared_ptr<const Store> open_zip(const std::string& path) {
  return std::make_shared<ZipStore>(path);
}

}  // namespace flowrun::zarr
