#include "runtime/io/file_source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "runtime/device/host_memory.hpp"

namespace flowrun {
namespace {

bool is_said_to_be_cached(const File& file, int64_t page) {
  void* mapped = mmap(nullptr, kPageBytes, PROT_READ, MAP_SHARED, file.descriptor(), page);
  if (mapped == MAP_FAILED) return true;
  unsigned char state = 1;
  mincore(mapped, kPageBytes, &state);
  munmap(mapped, kPageBytes);
  return (state & 1) != 0;
}

// Linux says that of every page in a file that we may not write. A read that mustn't wait tells the
// truth, but also fetches the page, which has to go again or it would mislead the next run.
bool is_cached(const std::string& path, int64_t offset) {
  const File file = File::open(path, O_RDONLY);
  const int64_t page = round_down(offset, kPageBytes);
  if (!is_said_to_be_cached(file, page)) return false;
  posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_RANDOM);
  u8 byte = 0;
  const iovec into{&byte, 1};
  if (preadv2(file.descriptor(), &into, 1, page, RWF_NOWAIT) >= 0 || errno != EAGAIN) return true;
  file.read_at(page, {&byte, 1});
  posix_fadvise(file.descriptor(), page, kPageBytes, POSIX_FADV_DONTNEED);
  return false;
}

}  // namespace

FileSource::FileSource(std::vector<Part> parts, IoMode mode) : parts_{std::move(parts)} {
  constexpr size_t kMostKeptOpen = 32;
  int64_t total = 0;
  for (const Part& part : parts_) ends_.push_back(total += part.bytes);
  // A chunk of many small parts would hold too many files open at once, or wait for each part.
  const bool large = total >= kLargeFile && total / std::ssize(parts_) >= MiB;
  slow_ = (mode == IoMode::direct && (large || parts_.size() <= kMostKeptOpen)) ||
          (large && !mostly_cached());
  direct_ = slow_ && mode != IoMode::buffered;
  for (size_t k = 0; k < parts_.size() && kept_open_.size() < kMostKeptOpen; ++k)
    kept_open_.try_emplace(parts_[k].path, open(k));
}

void FileSource::try_to_map() {
  if (parts_.size() == 1 && !slow_ && parts_[0].bytes >= kLargeFile)
    mapping_ = Mapping::of(open(0)->buffered, parts_[0].offset, parts_[0].bytes);
}

bool FileSource::mostly_cached() const {
  constexpr int kProbes = 16;
  int cached = 0;
  for (int probe = 0; probe < kProbes; ++probe) {
    const int64_t offset = ends_.back() / (int64_t{2} * kProbes) * (2 * probe + 1);
    const size_t k = part_at(offset);
    const Part& part = parts_[k];
    cached += is_cached(part.path, part.offset + part.bytes - (ends_[k] - offset)) ? 1 : 0;
  }
  return 2 * cached > kProbes;
}

size_t FileSource::part_at(int64_t offset) const {
  return std::ranges::upper_bound(ends_, offset) - ends_.begin();
}

std::shared_ptr<const DiskFile> FileSource::open(size_t part) const {
  if (const auto kept = kept_open_.find(parts_[part].path); kept != kept_open_.end())
    return kept->second;
  auto file = std::make_shared<DiskFile>(DiskFile{File::open(parts_[part].path, O_RDONLY)});
  if (direct_) file->direct = file->buffered.direct(O_RDONLY);
  // Reading ahead of a ragged end would fetch what the direct reads fetch again.
  if (file->direct) posix_fadvise(file->buffered.descriptor(), 0, 0, POSIX_FADV_RANDOM);
  return file;
}

template <class Visit>
void FileSource::each_piece(int64_t offset, Bytes bytes, Visit visit) const {
  while (!bytes.empty()) {
    const size_t k = part_at(offset);
    const int64_t left = ends_.at(k) - offset;
    const int64_t size = std::min(left, std::ssize(bytes));
    visit(open(k), parts_[k].offset + parts_[k].bytes - left, bytes.first(size));
    bytes = bytes.subspan(size);
    offset += size;
  }
}

void FileSource::read(int64_t offset, Bytes to) {
  each_piece(offset, to,
             [](const auto& file, int64_t at, Bytes piece) { file->buffered.read_at(at, piece); });
}

int64_t FileSource::page_offset(int64_t offset) const {
  const size_t k = part_at(offset);
  return (parts_[k].offset + parts_[k].bytes - (ends_[k] - offset)) % kPageBytes;
}

void FileSource::read_later(Disk& disk, int64_t offset, Bytes to, Done done) {
  const auto group = std::make_shared<DoneGroup>(std::move(done));
  reader_.request_stop();
  group->attempt([&] {
    if (offset + std::ssize(to) <= cached_) return read(offset, to);
    each_piece(offset, to, [&](const auto& file, int64_t at, Bytes piece) {
      disk.transfer(Disk::Direction::read, file, at, piece, group);
    });
  });
}

void FileSource::read_ahead(int64_t bytes) {
  if (reader_.joinable()) return;
  reader_ = std::jthread{[this, bytes](const std::stop_token& stop) { fill_cache(bytes, stop); }};
}

// Sending to /dev/null waits for the pages and copies nothing. What fails here fails again, with a
// message, when it is read.
void FileSource::fill_cache(int64_t bytes, const std::stop_token& stop) {
  constexpr int64_t kPiece = 4 * MiB;
  const File nowhere{::open("/dev/null", O_WRONLY | O_CLOEXEC), ""};
  for (const Part& part : parts_) {
    const File file{::open(part.path.c_str(), O_RDONLY | O_CLOEXEC), ""};
    posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
    for (off_t at = part.offset, end = at + part.bytes; at < end;) {
      if (stop.stop_requested() || cached_ + kPiece > bytes) return;
      const ssize_t count =
          sendfile(nowhere.descriptor(), file.descriptor(), &at, std::min(kPiece, end - at));
      if (count <= 0) return;
      cached_ += count;
    }
  }
}

PipeFeed::PipeFeed(File file) : file_{std::move(file)} {
  fcntl(file_.descriptor(), F_SETPIPE_SZ, int{MiB});  // fewer wake-ups, if it is allowed
}

}  // namespace flowrun
