// The first page's directory, then all the samples unbroken, and then the other directories. The
// description has the shape, as tifffile writes it.
#include <fcntl.h>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/flat_container.hpp"
#include "runtime/io/formats/tiff/series.hpp"

namespace flowrun::tiff {
namespace {

class Layout {
 public:
  // The samples start at `start`.
  Layout(const ArrayInfo& array, int64_t frames, int64_t start)
      : array_{array}, shape_{array.shape(frames)}, start_{start} {
    Shape rest = shape_;
    const auto take_last = [&] {
      const int64_t size = rest.empty() ? 1 : rest.back();
      if (!rest.empty()) rest.pop_back();
      return size;
    };
    is_planar_ = could_be_colour(3) && name_from_end(3) == "sample";
    // As for tifffile, a last axis of 3 or 4 is colour, unless it is known for something else.
    const bool is_interleaved =
        !is_planar_ && could_be_colour(1) && name_from_end(1) != "x" && name_from_end(1) != "y";
    samples_ = is_interleaved ? take_last() : 1;
    width_ = take_last();
    height_ = take_last();
    if (is_planar_) samples_ = take_last();
    pages_ = elements(rest);
    if (std::max(width_, height_) > UINT32_MAX)
      throw InputError{"a TIFF page's height and width have only 32 bits"};
    page_bytes_ = bytes_of(array.dtype, elements(Shape{height_, width_, samples_}));
    is_big_ = place_of(pages_) > UINT32_MAX - MiB;
  }

  // BigTIFF's is the longer.
  static int64_t most_header_bytes(const ArrayInfo& array) {
    constexpr int64_t kForLongerNumbers = 256;
    return std::ssize(Layout{array, 1, 0}.header()) + kForLongerNumbers;
  }

  std::string header() const {
    const std::string start = is_big_ ? std::string{"II+\0\x08\0\0\0", 8} + offset(16)
                                      : std::string{"II*\0", 4} + offset(8);
    return start + directory(0, std::ssize(start));
  }

  void append_directories(const BinarySink::Append& append) const {
    std::string some(pages_ * page_bytes_ % 2, '\0');
    for (int64_t page = 1; page < pages_; ++page) {
      some += directory(page, place_of(page));
      if (std::ssize(some) > MiB) append(std::exchange(some, ""));
    }
    append(some);
  }

 private:
  bool could_be_colour(size_t from_end) const {
    if (shape_.size() < 3 || is_complex(array_.dtype)) return false;
    const int64_t size = shape_[shape_.size() - from_end];
    return size == 3 || size == 4;
  }

  std::string name_from_end(size_t from_end) const {
    return array_.meta.axis(shape_.size() - from_end).dimension.name;
  }

  std::string offset(int64_t value) const { return to_bytes(value).substr(0, is_big_ ? 8 : 4); }

  // Every directory but the first has as much room.
  int64_t place_of(int64_t page) const {
    const int64_t room = is_big_ ? 320 : 208;
    return start_ + round_up(pages_ * page_bytes_, 2) + (page - 1) * room;
  }

  std::string description() const {
    std::string axes;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::string name = array_.meta.axis(axis).dimension.name;
      const AxisName* known = std::ranges::find(kAxisNames, name, &AxisName::name);
      axes += known == std::end(kAxisNames) ? 'Q' : known->letter;
    }
    // A page's axes that have no name get the usual one, if that is free.
    const std::string usual = samples_ > 1 && !is_planar_ ? "YXS" : "YX";
    const bool is_known = axes.size() >= usual.size() && axes.find_first_not_of('Q') != axes.npos;
    for (size_t k = 0; is_known && k < usual.size(); ++k) {
      char& letter = axes[axes.size() - usual.size() + k];
      if (letter == 'Q' && axes.find(usual[k]) == axes.npos) letter = usual[k];
    }
    return fmt::format(R"({{"shape": {}{}}})", shape_text(shape_),
                       is_known ? R"(, "axes": ")" + axes + '"' : "") +
           '\0';
  }

  std::string directory(int64_t page, int64_t place) const {
    struct Entry {
      u16 tag;
      u16 type;
      int64_t count;
      std::string values;
    };
    const auto shorts = [](u16 tag, int64_t value, int64_t count = 1) {
      Entry entry{tag, TIFF_SHORT, count, ""};
      for (int64_t k = 0; k < count; ++k) entry.values += to_bytes(static_cast<u16>(value));
      return entry;
    };
    const auto size = [](u16 tag, int64_t value) {
      return Entry{tag, TIFF_LONG, 1, to_bytes(static_cast<u32>(value))};
    };
    const int64_t strips = is_planar_ ? samples_ : 1;
    const auto extents = [&](u16 tag, int64_t first, int64_t step) {
      Entry entry{tag, static_cast<u16>(is_big_ ? TIFF_LONG8 : TIFF_LONG), strips, ""};
      for (int64_t k = 0; k < strips; ++k) entry.values += offset(first + k * step);
      return entry;
    };
    const Kind kind = info(array_.dtype).kind;
    std::vector<Entry> entries{
        size(TIFFTAG_IMAGEWIDTH, width_),
        size(TIFFTAG_IMAGELENGTH, height_),
        shorts(TIFFTAG_BITSPERSAMPLE, info(array_.dtype).bits, samples_),
        shorts(TIFFTAG_COMPRESSION, COMPRESSION_NONE),
        shorts(TIFFTAG_PHOTOMETRIC, samples_ > 1 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK),
        extents(TIFFTAG_STRIPOFFSETS, start_ + page * page_bytes_, page_bytes_ / strips),
        shorts(TIFFTAG_SAMPLESPERPIXEL, samples_),
        size(TIFFTAG_ROWSPERSTRIP, height_),
        extents(TIFFTAG_STRIPBYTECOUNTS, page_bytes_ / strips, 0),
        shorts(TIFFTAG_PLANARCONFIG, is_planar_ ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG),
        shorts(TIFFTAG_SAMPLEFORMAT,
               kind == Kind::unsigned_int ? SAMPLEFORMAT_UINT
               : kind == Kind::signed_int ? SAMPLEFORMAT_INT
               : kind == Kind::real       ? SAMPLEFORMAT_IEEEFP
                                          : SAMPLEFORMAT_COMPLEXIEEEFP,
               samples_)};
    if (samples_ == 4) entries.push_back(shorts(TIFFTAG_EXTRASAMPLES, EXTRASAMPLE_UNASSALPHA));
    if (page == 0)
      entries.push_back(
          {TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, std::ssize(description()), description()});
    std::ranges::sort(entries, {}, &Entry::tag);

    const size_t word = offset(0).size();
    std::string table = to_bytes(entries.size()).substr(0, is_big_ ? 8 : 2);
    const auto end =
        static_cast<int64_t>(place + table.size() + entries.size() * (4 + 2 * word) + word);
    std::string longer;  // values that don't fit in their entries
    for (Entry& entry : entries) {
      entry.values.resize(std::max<size_t>(round_up(std::ssize(entry.values), 2), word));
      table += to_bytes(entry.tag) + to_bytes(entry.type) + offset(entry.count);
      table += entry.values.size() == word ? entry.values : offset(end + std::ssize(longer));
      if (entry.values.size() > word) longer += entry.values;
    }
    table += offset(page + 1 < pages_ ? place_of(page + 1) : 0) + longer;
    if (page > 0) table.resize(place_of(page + 1) - place);
    return table;
  }

  const ArrayInfo& array_;
  Shape shape_;
  int64_t start_;
  int64_t samples_, width_, height_, pages_, page_bytes_;
  bool is_planar_ = false;
  bool is_big_ = false;
};

[[noreturn]] void refuse_empty() {
  throw InputError{"a TIFF file can't hold an array with no frames"};
}

std::string other_content(const std::string& path, std::span<const ArrayInfo>) {
  if (container_starting_with(bytes_from(File::open(path, O_RDONLY), 0)(8)) != "TIFF") return "";
  const std::vector<Page> pages = Reader{path}.pages();
  const std::vector<Series> undescribed = undescribed_series(pages);
  const size_t count = std::max(series_in(pages).size(), undescribed.size());
  if (count > 1) return fmt::format("{} series", count);
  const bool has_extras =
      std::ranges::any_of(pages, &Page::has_subpages) || undescribed[0].pages.size() < pages.size();
  return has_extras ? "thumbnails, masks, levels or SubIFDs" : "";
}

}  // namespace

DType written_as(DType dtype) {
  if (dtype == DType::boolean) return DType::uint8;
  return dtype == DType::bfloat16 ? DType::float32 : info(dtype).widened;
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  if (const std::string name = lower_case(file.name());
      name.ends_with(".ome.tif") || name.ends_with(".ome.tiff"))
    throw InputError{"OME-TIFF can be read but not written; leave .ome out of the name"};
  require_length(file, array);
  require_whole(file, "TIFF");
  if (array.frames == 0) refuse_empty();
  refuse_to_lose(file, {&array, 1}, other_content);
  const int64_t room = Layout::most_header_bytes(array);
  const auto header = [=](int64_t frames, int64_t alignment) {
    const int64_t start = round_up(room, std::max<int64_t>(alignment, 16));
    std::string bytes = Layout{array, frames, start}.header();
    bytes.resize(start);
    return bytes;
  };
  header(array.frames.value_or(1), 1);  // which refuses what it can't hold
  return std::make_shared<BinarySink>(
      std::move(file), array, mode, header,
      [=](int64_t bytes, int64_t start, const BinarySink::Append& append) {
        if (bytes == 0) refuse_empty();
        Layout{array, bytes / array.frame_bytes(), start}.append_directories(append);
      });
}

}  // namespace flowrun::tiff
