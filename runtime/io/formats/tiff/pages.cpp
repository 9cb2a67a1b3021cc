#include "runtime/io/formats/tiff/pages.hpp"

#include <fcntl.h>

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "runtime/base/library.hpp"
#include "runtime/io/formats/bytes.hpp"

#define FLOWRUN_TIFF(name) decltype(&TIFF##name) name = FLOWRUN_SYMBOL(library, TIFF##name)

namespace flowrun::tiff {
namespace {

struct Libtiff {
  Library library{kTiff};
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
  FLOWRUN_TIFF(SetSubDirectory);
  FLOWRUN_TIFF(CurrentDirOffset);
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

constexpr int kMetaMorphPlanes = 33629;

// All that decides a Page, but for its description and where its tiles lie.
std::string kind_of(Directory& tags) {
  std::string kind;
  for (const int tag :
       {TIFFTAG_SUBFILETYPE, TIFFTAG_OSUBFILETYPE, TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH,
        TIFFTAG_BITSPERSAMPLE, TIFFTAG_COMPRESSION, TIFFTAG_PHOTOMETRIC, TIFFTAG_FILLORDER,
        TIFFTAG_SAMPLESPERPIXEL, TIFFTAG_ROWSPERSTRIP, TIFFTAG_PLANARCONFIG, TIFFTAG_PREDICTOR,
        TIFFTAG_TILEWIDTH, TIFFTAG_TILELENGTH, TIFFTAG_SAMPLEFORMAT, TIFFTAG_DATATYPE,
        TIFFTAG_YCBCRSUBSAMPLING, TIFFTAG_IMAGEDEPTH}) {
    const std::string_view values = tags.bytes(tag, 4);
    kind.append(1, static_cast<char>(values.size())).append(values);
  }
  for (const int tag : {TIFFTAG_STRIPOFFSETS, TIFFTAG_STRIPBYTECOUNTS, TIFFTAG_TILEOFFSETS,
                        TIFFTAG_TILEBYTECOUNTS, TIFFTAG_SUBIFD, kMetaMorphPlanes})
    kind += to_bytes(tags.count(tag));
  return kind;
}

// No more than a page like this one has.
std::vector<Range> stated_tiles(Directory& tags, const Page& like) {
  const bool is_tiled = tags.count(TIFFTAG_TILEOFFSETS) > 0;
  const std::vector<int64_t> offsets =
      tags.numbers(is_tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, std::ssize(like.tiles));
  const std::vector<int64_t> sizes = tags.numbers(
      is_tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, std::ssize(like.tiles));
  std::vector<Range> tiles(std::min(offsets.size(), sizes.size()));
  for (size_t k = 0; k < tiles.size(); ++k) tiles[k] = {offsets[k], offsets[k] + sizes[k]};
  return tiles;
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
      fmt::format("it is damaged or truncated: {}", why.empty() ? "libtiff refuses it" : why)};
}

// It is neither mapped, which a file that shrinks would punish, nor are its strips chopped.
Reader::Reader(const std::string& path)
    : file_{File::open(path, O_RDONLY)}, bytes_left_{file_.size()} {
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

std::string Reader::problem_of(const Page& page, const Directory& tags) const {
  const int compression = page.storage.compression;
  if (tags.count(kMetaMorphPlanes) > 1) return "MetaMorph's stack in one page";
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

Page Reader::current_page(Directory& tags) {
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
  // The library gives this only beside some of its own codecs, and tifffile uses it with others.
  const std::vector<int64_t> predictor = tags.numbers(TIFFTAG_PREDICTOR, 1);
  storage.predictor = predictor.empty() ? PREDICTOR_NONE : static_cast<u16>(predictor[0]);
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
  claim_bytes(count);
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
  page.is_auxiliary =
      (field<u32>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  page.has_subpages = tags.count(TIFFTAG_SUBIFD) > 0;
  page.problem = problem_of(page, tags);
  return page;
}

// Pages that share their lists could otherwise take memory as the square of the file's size.
void Reader::claim_bytes(int64_t count) {
  if ((bytes_left_ -= count) < 0)
    throw InputError{"it is damaged or truncated: its pages list more than it has bytes for"};
}

// The library takes ten times as long for a page as its tags do, and longer than all cores take to
// read its samples. So it isn't asked about a page like one whose tiles it left as they were
// stated.
std::vector<Page> Reader::pages() {
  Directory tags{file_, file_.size(), libtiff().IsBigTIFF(tiff_.get()) != 0, is_swapped()};
  std::vector<Page> all;
  std::unordered_map<std::string, size_t> models;
  std::unordered_set<int64_t> seen;
  for (int64_t offset = directory(); offset != 0; offset = tags.next()) {
    if (!seen.insert(offset).second) throw InputError{"it is damaged: its pages form a loop"};
    tags.move_to(offset);
    std::string kind = kind_of(tags);
    if (const auto model = models.find(kind); model != models.end()) {
      const Page& like = all[model->second];
      claim_bytes(std::ssize(like.tiles));
      all.push_back({like.image, like.storage, offset, stated_tiles(tags, like), "",
                     like.is_auxiliary, like.has_subpages, like.problem});
    } else {
      move_to(offset);
      Page& page = all.emplace_back(current_page(tags));
      page.directory = offset;
      const auto is_same = [](Range a, Range b) { return a.begin == b.begin && a.end == b.end; };
      if (std::ranges::equal(page.tiles, stated_tiles(tags, page), is_same))
        models[std::move(kind)] = all.size() - 1;
    }
    Page& page = all.back();
    const auto take_description = [&](bool even_without_shape) {
      if (!even_without_shape && tags.bytes(TIFFTAG_IMAGEDESCRIPTION, 9) != "{\"shape\":") return;
      const std::string_view text = tags.bytes(TIFFTAG_IMAGEDESCRIPTION);
      claim_bytes(std::ssize(text));
      page.description = text.substr(0, text.find('\0'));
    };
    take_description(all.size() == 1);
    // tifffile puts the shape after a description of the user's.
    if (tags.pass_first(TIFFTAG_IMAGEDESCRIPTION)) take_description(false);
    if (tags.count(TIFFTAG_GDAL_NODATA) > 0 && std::ranges::count(page.tiles, 0, &Range::end) > 0)
      page.problem = "absent tiles that stand for GDAL's nodata";
  }
  return all;
}

void Reader::move_to(int64_t page) {
  error_.clear();
  if (directory() != page && libtiff().SetSubDirectory(tiff_.get(), page) == 0) fail();
}

size_t Reader::decode(const Page& page, int64_t tile, Bytes to) {
  const Libtiff& library = libtiff();
  TIFF* const tiff = tiff_.get();
  move_to(page.directory);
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
