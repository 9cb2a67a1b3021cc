#include "runtime/io/formats/tiff/directory.hpp"

#include <array>
#include <flowrun/errors.hpp>

namespace flowrun::tiff {

std::string_view Directory::fetch(int64_t offset, int64_t count) {
  constexpr int64_t kAhead = 4096;
  const auto holds = [&](const Window& window) {
    return offset >= window.offset && offset + count <= window.offset + std::ssize(window.bytes);
  };
  if (!holds(recent_)) std::swap(recent_, older_);
  if (!holds(recent_)) {
    if (offset + count > file_size_)
      throw InputError{"it is damaged or truncated: a page's tags lie past its end"};
    recent_.offset = offset;
    recent_.bytes.resize(std::clamp(kAhead, count, file_size_ - offset));
    file_.read_at(offset, {reinterpret_cast<u8*>(recent_.bytes.data()), recent_.bytes.size()});
  }
  return std::string_view{recent_.bytes}.substr(offset - recent_.offset, count);
}

int64_t Directory::number(std::string_view bytes) const {
  u64 value = 0;
  for (size_t k = 0; k < bytes.size(); ++k)
    value = value << 8 | static_cast<u8>(bytes[is_swapped_ ? k : bytes.size() - 1 - k]);
  return static_cast<int64_t>(std::min<u64>(value, kMaxElements));
}

void Directory::move_to(int64_t offset) {
  constexpr int64_t kMostEntries = 4096;  // as for libtiff
  constexpr std::array kBytesOfType{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
  const int64_t count_bytes = word_ == 8 ? 8 : 2;
  const int64_t count = number(fetch(offset, count_bytes));
  if (count > kMostEntries) throw InputError{"it is damaged: a page has too many tags"};
  const int64_t pitch = 4 + 2 * word_;
  const int64_t first = offset + count_bytes;
  const std::string_view table = fetch(first, count * pitch + word_);
  entries_.clear();
  for (int64_t at = 0; at < count * pitch; at += pitch) {
    const int64_t type = number(table.substr(at + 2, 2));
    Entry entry{static_cast<int>(number(table.substr(at, 2))),
                type < std::ssize(kBytesOfType) ? kBytesOfType.at(type) : 0,
                number(table.substr(at + 4, word_)), first + at + 4 + word_};
    if (entry.count * entry.item_bytes > word_)
      entry.offset = number(table.substr(at + 4 + word_, word_));
    if (entry.item_bytes > 0) entries_.push_back(entry);
  }
  next_ = number(table.substr(count * pitch));
}

const Directory::Entry* Directory::find(int tag) const {
  const auto found = std::ranges::find(entries_, tag, &Entry::tag);
  return found == entries_.end() ? nullptr : &*found;
}

bool Directory::pass_first(int tag) {
  if (std::ranges::count(entries_, tag, &Entry::tag) < 2) return false;
  entries_.erase(std::ranges::find(entries_, tag, &Entry::tag));
  return true;
}

int64_t Directory::count(int tag) const { return find(tag) == nullptr ? 0 : find(tag)->count; }

std::string_view Directory::bytes(int tag, int64_t most) {
  const Entry* entry = find(tag);
  if (entry == nullptr) return "";
  return fetch(entry->offset, std::min(entry->count, most) * entry->item_bytes);
}

std::vector<int64_t> Directory::numbers(int tag, int64_t most) {
  std::vector<int64_t> all;
  const size_t size = find(tag) == nullptr ? 0 : find(tag)->item_bytes;
  for (std::string_view rest = bytes(tag, most); !rest.empty(); rest.remove_prefix(size))
    all.push_back(number(rest.substr(0, size)));
  return all;
}

}  // namespace flowrun::tiff
