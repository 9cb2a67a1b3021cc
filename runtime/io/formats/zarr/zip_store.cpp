#include <fcntl.h>

#include "runtime/io/formats/zarr/store.hpp"
#include "runtime/io/formats/zip.hpp"

namespace flowrun::zarr {
namespace {

class ZipStore final : public Store {
 public:
  explicit ZipStore(const std::string& path) : path_{path} {
    const File file = File::open(path, O_RDONLY);
    version_ = FileVersion::of(file);
    members_ = zip_members(file);
    constexpr int64_t kBytesForANode = 128;
    for (const auto& [name, member] : members_) memory_ += kBytesForANode + std::ssize(name);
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
    const ZipMember& member = found->second;
    const ZipMember::Place place = member.place_in(File::open(path_, O_RDONLY));
    Value value{place.whole, static_cast<int64_t>(member.bytes), std::nullopt};
    if (member.method == ZipMember::kStored) value.plain_offset = place.data;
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
      return member.second.method != ZipMember::kStored && member.first.starts_with(start) &&
             !member.first.ends_with("zarr.json");
    });
  }

  int64_t memory() const override { return memory_; }

 private:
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
  std::map<std::string, ZipMember> members_;
  std::string root_;
  int64_t memory_ = 0;
};

}  // namespace

std::shared_ptr<const Store> open_zip(const std::string& path) {
  return std::make_shared<ZipStore>(path);
}

}  // namespace flowrun::zarr
