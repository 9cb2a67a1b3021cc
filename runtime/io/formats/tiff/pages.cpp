#include "runtime/io/formats/tiff/pages.hpp"

#include <fcntl.h>

#include <array>

#include "runtime/base/library.hpp"
#include "runtime/io/formats/bytes.hpp"

#define FLOWRUN_TIFF(name) decltype(&TIFF##name) name = FLOWRUN_SYMBOL(library, TIFF##name)

namespace flowrun::tiff {
namespace {

struct Libtiff {
  Library library{{"libtiff.so.6"}, "TIFF needs libtiff 4.5 or later (apt install libtiff6)"};
  FLOWRUN_TIFF(OpenOptionsAlloc);
  FLOWRUN_TIFF(OpenOptionsFree);
  FLOWRUN_TIFF(OpenOptionsSetErrorHandlerExtR);
  FLOWRUN_TIFF(OpenOptionsSetWarningHandlerExtR);
  FLOWRUN_TIFF(OpenExt);
  FLOWRUN_TIFF(Close);
  FLOWRUN_TIFF(IsBigEndian);
  FLOWRUN_TIFF(IsBigTIFF);
  FLOWRUN_TIFF(IsTiled);
  FLOWRUN_TIFF(IsCODECConfigured);
  FLOWRUN_TIFF(LastDirectory);
  FLOWRUN_TIFF(ReadDirectory);
  FLOWRUN_TIFF(SetSubDirectory);
  FLOWRUN_TIFF(CurrentDirOffset);
  FLOWRUN_TIFF(FindField);
  FLOWRUN_TIFF(GetField);
  FLOWRUN_TIFF(GetFieldDefaulted);
  FLOWRUN_TIFF(SetField);
  FLOWRUN_TIFF(GetStrileOffset);
  FLOWRUN_TIFF(GetStrileByteCount);
  FLOWRUN_TIFF(ReadEncodedStrip);
  FLOWRUN_TIFF(ReadEncodedTile);
};

const Libtiff& libtiff() {
  static const Libtiff kFunctions;
  return kFunctions;
}

void note(std::string& first, const char* format, va_list values) {
  if (!first.empty()) return;
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  first = text.data();
}

bool has_own_codec(int compression) {
  return std::ranges::count(
             std::array{COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_DEFLATE,
                        COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS, COMPRESSION_ZSTD},
             compression) > 0;
}

}  // namespace

Shape Image::shape() const {
  if (samples == 1) return {height, width};
  return is_planar ? Shape{samples, height, width} : Shape{height, width, samples};
}

int Reader::note_error(TIFF*, void* reader, const char*, const char* format, va_list values) {
  note(static_cast<Reader*>(reader)->error_, format, values);
  return 1;
}

// The library goes on with zeros after a short list of strips, and after damaged JPEG or fax data.
int Reader::note_warning(TIFF*, void* reader, const char* module, const char* format,
                         va_list values) {
  const std::string_view from = module == nullptr ? "" : module;
  if (from == "TIFFFetchStripThing" || from == "JPEGLib" || from.starts_with("Fax"))
    note(static_cast<Reader*>(reader)->doubt_, format, values);
  return 1;
}

void Reader::fail() const {
  const std::string& why = error_.empty() ? doubt_ : error_;
  throw InputError{
      fmt::format("it is damaged or truncated: {}", why.empty() ? "its pages form a loop" : why)};
}

// It is neither mapped, which a file that shrinks would punish, nor are its strips chopped.
Reader::Reader(const std::string& path)
    : file_{File::open(path, O_RDONLY)}, tiles_left_{file_.size()} {
  if (container_starting_with(bytes_from(file_, 0)(8)) != "TIFF")
    throw InputError{"it is not a TIFF file"};
  const Libtiff& library = libtiff();
  const std::shared_ptr<TIFFOpenOptions> options{library.OpenOptionsAlloc(),
                                                 library.OpenOptionsFree};
  library.OpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
  library.OpenOptionsSetWarningHandlerExtR(options.get(), note_warning, this);
  TIFF* opened = library.OpenExt(path.c_str(), "rmc", options.get());
  if (opened == nullptr && error_.empty()) throw InputError{"it holds no image"};
  if (opened == nullptr) fail();
  tiff_ = {opened, library.Close};
}

bool Reader::is_swapped() const { return libtiff().IsBigEndian(tiff_.get()) != 0; }

int64_t Reader::directory() const {
  return static_cast<int64_t>(libtiff().CurrentDirOffset(tiff_.get()));
}

template <class T>
int64_t Reader::field(int tag) const {
  T value = 0;
  libtiff().GetFieldDefaulted(tiff_.get(), tag, &value);
  return value;
}

// The library gives its value only beside some of its own codecs, and tifffile uses it with others.
int Reader::predictor() const {
  if (libtiff().FindField(tiff_.get(), TIFFTAG_PREDICTOR, TIFF_ANY) == nullptr)
    return PREDICTOR_NONE;
  const bool is_big = libtiff().IsBigTIFF(tiff_.get()) != 0;
  const int64_t count_bytes = is_big ? 8 : 2;
  const int64_t entry_bytes = is_big ? 20 : 12;
  const std::string count = bytes_at(file_, directory(), count_bytes);
  const std::string entries =
      bytes_at(file_, directory() + count_bytes,
               entry_bytes *
                   from_bytes<u16>(count.substr(is_swapped() ? count_bytes - 2 : 0), is_swapped()));
  for (std::string_view entry = entries; !entry.empty(); entry.remove_prefix(entry_bytes)) {
    if (from_bytes<u16>(entry, is_swapped()) != TIFFTAG_PREDICTOR) continue;
    const std::string_view value = entry.substr(is_big ? 12 : 8);
    if (from_bytes<u16>(entry.substr(2), is_swapped()) == TIFF_LONG)
      return from_bytes<i32>(value, is_swapped());
    return from_bytes<u16>(value, is_swapped());
  }
  return PREDICTOR_NONE;
}

std::string Reader::problem_of(const Page& page) const {
  constexpr u32 kMetaMorphPlanes = 33629;
  const int compression = page.storage.compression;
  if (libtiff().FindField(tiff_.get(), kMetaMorphPlanes, TIFF_ANY) != nullptr) {
    u32 planes = 0;
    void* values = nullptr;
    libtiff().GetField(tiff_.get(), kMetaMorphPlanes, &planes, &values);
    if (planes > 1) return "MetaMorph's stack in one page";
  }
  if (field<u32>(TIFFTAG_IMAGEDEPTH) > 1) return "a volume in one page (ImageDepth)";
  if (compression == COMPRESSION_NONE && page.storage.predictor > PREDICTOR_NONE)
    return "a predictor but no compression, about which libtiff and tifffile disagree";
  if (compression == COMPRESSION_OJPEG) return "old-style JPEG";
  if (compression == COMPRESSION_SGILOG || compression == COMPRESSION_SGILOG24)
    return "LogLuv pixels";
  if (!has_own_codec(compression) && libtiff().IsCODECConfigured(compression) == 0)
    return fmt::format("TIFF's compression number {}", compression);
  if (field<u16>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
      (compression != COMPRESSION_JPEG || page.image.is_planar)) {
    u16 across = 1;
    u16 down = 1;
    libtiff().GetFieldDefaulted(tiff_.get(), TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    if (across * down > 1) return "subsampled YCbCr";
  }
  return "";
}

Page Reader::current_page(bool is_first) {
  const Libtiff& library = libtiff();
  TIFF* const tiff = tiff_.get();
  Page page{};
  Image& image = page.image = {field<u32>(TIFFTAG_IMAGELENGTH),
                               field<u32>(TIFFTAG_IMAGEWIDTH),
                               field<u16>(TIFFTAG_SAMPLESPERPIXEL),
                               static_cast<int>(field<u16>(TIFFTAG_BITSPERSAMPLE)),
                               static_cast<int>(field<u16>(TIFFTAG_SAMPLEFORMAT)),
                               field<u16>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE};
  image.is_planar &= image.samples > 1;
  Storage& storage = page.storage;
  storage.compression = static_cast<int>(field<u16>(TIFFTAG_COMPRESSION));
  storage.predictor = predictor();
  storage.is_tiled = library.IsTiled(tiff) != 0;
  storage.tile_width = storage.is_tiled ? field<u32>(TIFFTAG_TILEWIDTH) : image.width;
  storage.tile_height = storage.is_tiled ? field<u32>(TIFFTAG_TILELENGTH)
                                         : std::min(field<u32>(TIFFTAG_ROWSPERSTRIP), image.height);
  if (!doubt_.empty()) fail();
  if (std::min(
          {image.height, image.width, image.samples, storage.tile_height, storage.tile_width}) < 1)
    throw InputError{"it has a page with no pixels"};
  const int64_t count = times(
      times(ceil_div(image.height, storage.tile_height), ceil_div(image.width, storage.tile_width)),
      image.is_planar ? image.samples : 1);
  if ((tiles_left_ -= count) < 0)
    throw InputError{"it is damaged or truncated: it has more strips or tiles than bytes"};
  page.tiles.reserve(count);
  const auto bounded = [](u64 number) {
    return static_cast<int64_t>(std::min<u64>(number, kMaxElements));
  };
  for (u32 k = 0; k < count; ++k) {
    const int64_t offset = bounded(library.GetStrileOffset(tiff, k));
    page.tiles.push_back({offset, offset + bounded(library.GetStrileByteCount(tiff, k))});
  }
  // LZW had its bits the other way round before TIFF 6.0.
  const std::string start =
      storage.compression == COMPRESSION_LZW ? bytes_from(file_, page.tiles[0].begin)(2) : "";
  storage.needs_library = !has_own_codec(storage.compression) ||
                          field<u16>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB ||
                          (start.size() == 2 && start[0] == 0 && (start[1] & 1) != 0);
  page.directory = directory();
  const char* description = "";
  library.GetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
  if (description != nullptr &&
      (is_first || (description[0] == '{' && std::strstr(description, "\"shape\":") != nullptr)))
    page.description = description;
  page.is_auxiliary =
      (field<u32>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  u16 subpages = 0;
  void* offsets = nullptr;
  page.has_subpages = library.GetField(tiff, TIFFTAG_SUBIFD, &subpages, &offsets) != 0;
  page.problem = problem_of(page);
  if (library.FindField(tiff, TIFFTAG_GDAL_NODATA, TIFF_ANY) != nullptr &&
      std::ranges::any_of(page.tiles, [](Range tile) { return tile.end == 0; }))
    page.problem = "absent tiles that stand for GDAL's nodata";
  return page;
}

std::vector<Page> Reader::pages() {
  std::vector<Page> all{current_page(true)};
  while (libtiff().LastDirectory(tiff_.get()) == 0) {
    error_.clear();
    if (libtiff().ReadDirectory(tiff_.get()) == 0) fail();
    all.push_back(current_page(false));
  }
  return all;
}

size_t Reader::decode(const Page& page, int64_t tile, Bytes to) {
  const Libtiff& library = libtiff();
  TIFF* const tiff = tiff_.get();
  if (directory() != page.directory && library.SetSubDirectory(tiff, page.directory) == 0) fail();
  if (page.storage.compression == COMPRESSION_JPEG &&
      field<u16>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
    library.SetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  error_.clear();
  doubt_.clear();
  const auto read = page.storage.is_tiled ? library.ReadEncodedTile : library.ReadEncodedStrip;
  const tmsize_t size = read(tiff, static_cast<u32>(tile), to.data(), std::ssize(to));
  if (size < 0 || !error_.empty() || !doubt_.empty()) fail();
  return size;
}

}  // namespace flowrun::tiff
