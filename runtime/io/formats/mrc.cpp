// MRC2014: a header of 256 words, an extended header, and the sections.
#include <array>
#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/base/voxels.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {
namespace {

constexpr size_t kHeaderBytes = 1024;
constexpr const char* kAngstrom = "angstrom";
constexpr std::array kAxisNames{"x", "y", "z"};

// Those that come in threes are for columns, rows and sections, or else for x, y and z.
enum Word : std::uint8_t {
  kSizes = 0,
  kMode = 3,
  kStarts = 4,
  kIntervals = 7,  // of the cell
  kCellLengths = 10,
  kCellAngles = 13,
  kAxisOrder = 16,
  kLeast = 19,
  kGreatest = 20,
  kMean = 21,
  kSpaceGroup = 22,
  kExtendedBytes = 23,
  kVersion = 27,
  kImodStamp = 38,
  kImodFlags = 39,
  kOrigin = 49,
  kSignature = 52,
  kMachineStamp = 53,
  kDeviation = 54,
};
enum SpaceGroup : std::int16_t { kImages = 0, kVolume = 1, kVolumes = 401, kLastOfVolumes = 630 };

constexpr std::pair<i32, DType> kModes[]{
    {0, DType::int8},      {1, DType::int16},  {2, DType::float32},  {3, DType::cint16},
    {4, DType::complex64}, {6, DType::uint16}, {12, DType::float16}, {101, DType::uint4}};

class Words {
 public:
  // Old files have no machine stamp, but only one order gives them a small mode and sizes.
  explicit Words(std::string bytes) : bytes_{std::move(bytes)} {
    const char stamp = bytes_[4 * kMachineStamp];
    const auto is_small = [&](int word) { return whole(word) >= 0 && whole(word) <= 0xffff; };
    is_big_endian_ = !is_small(kMode) ||
                     (whole(kMode) == 0 && stamp != 0x44 && (stamp == 0x11 || !is_small(kSizes)));
  }

  bool is_big_endian() const { return is_big_endian_; }
  int64_t whole(int word) const { return from_bytes<i32>(at(word), is_big_endian_); }
  f32 real(int word) const { return from_bytes<f32>(at(word), is_big_endian_); }
  std::string_view at(size_t word) const { return std::string_view{bytes_}.substr(4 * word, 4); }

 private:
  std::string bytes_;
  bool is_big_endian_ = false;
};

DType dtype_in(const Words& words) {
  constexpr int64_t kImod = 1'146'047'817;
  const int64_t mode = words.whole(kMode);
  if (mode == 0 && words.whole(kImodStamp) == kImod && (words.whole(kImodFlags) & 1) == 0)
    return DType::uint8;
  if (mode == 101 && words.whole(kSizes) % 2 != 0)
    throw InputError{"it has rows of an odd number of 4-bit samples, which flowrun doesn't read"};
  for (const auto& [number, dtype] : kModes) {
    if (number == mode) return dtype;
  }
  if (words.at(kSignature) != "MAP ") throw InputError{"it is not an MRC file"};
  throw InputError{fmt::format("it has MRC's mode {}, which flowrun doesn't read", mode)};
}

Shape shape_in(const Words& words, bool is_stack) {
  Shape shape{words.whole(kSizes + 2), words.whole(kSizes + 1), words.whole(kSizes)};
  const int64_t group = words.whole(kSpaceGroup);
  if (std::ranges::min(shape) < 0)
    throw InputError{"its MRC header is damaged: a size is negative"};
  if (group == kImages && shape[0] == 1 && !is_stack) return {shape[1], shape[2]};
  if (group < kVolumes || group > kLastOfVolumes) return shape;
  const int64_t depth = words.whole(kIntervals + 2);
  if (depth < 1 || shape[0] % depth != 0)
    throw InputError{"its header contradicts itself: its sections don't make whole volumes"};
  return {shape[0] / depth, depth, shape[1], shape[2]};
}

// The files of a long list mostly have the same ones, which they then share.
std::shared_ptr<const Coordinate> positions(int axis, Coordinate described, int64_t count,
                                            long double start, long double step) {
  thread_local std::array<std::weak_ptr<const Coordinate>, 3> latest;
  for (int64_t k = 0; k < count; ++k) described.values.push_back(start + k * step);
  std::shared_ptr<const Coordinate> same = latest.at(axis).lock();
  if (!same || same->values != described.values || same->attributes != described.attributes)
    latest.at(axis) = same = std::make_shared<const Coordinate>(std::move(described));
  return same;
}

// Positions are coordinates, so they follow their axes through slices and binning.
void describe_axes(const Words& words, Header& header) {
  constexpr int64_t kLongestLabelled = 65536;
  std::array order{words.whole(kAxisOrder), words.whole(kAxisOrder + 1),
                   words.whole(kAxisOrder + 2)};
  if (!std::ranges::is_permutation(order, std::array<int64_t, 3>{1, 2, 3})) order = {1, 2, 3};
  const bool has_origin =
      words.real(kOrigin) != 0 || words.real(kOrigin + 1) != 0 || words.real(kOrigin + 2) != 0;
  for (int k = 0; k < 3; ++k) {
    const int own = static_cast<int>(order.at(k) - 1);
    const double size =
        words.real(kCellLengths + own) / static_cast<f32>(words.whole(kIntervals + own));
    const bool is_known = std::isfinite(size) && size > 0;
    if (is_known) header.meta.facts[fmt::format("voxel_size_{}", kAxisNames.at(own))] = size;
    if (k >= std::ssize(header.shape)) continue;
    const size_t axis = header.shape.size() - 1 - k;
    const bool is_stack = k == 2 && words.whole(kSpaceGroup) == kImages;
    Dimension dimension{is_stack ? "section" : kAxisNames.at(own)};
    const double start = has_origin ? words.real(kOrigin + own)
                                    : size * static_cast<double>(words.whole(kStarts + k));
    if (is_known && std::isfinite(start) && !is_stack && header.shape[axis] <= kLongestLabelled) {
      Coordinate described{DType::float64, {}, {{"units", kAngstrom}, {kVoxelSize, size}}};
      for (int opposite = 0; opposite < 3; ++opposite) {
        const double angle = words.real(kCellAngles + opposite);
        if (angle > 0 && angle < 180 && angle != 90)
          described.attributes[kCellAngleNames[opposite]] = angle;
      }
      if (has_origin) described.attributes["placed_by"] = "origin";
      dimension.coordinate = positions(k, std::move(described), header.shape[axis], start, size);
    }
    header.meta.set_axis(axis, {.dimension = std::move(dimension)});
  }
}

template <bool kIsStack>
Header read_header(const NextBytes& next) {
  const Words words{next(kHeaderBytes)};
  const DType dtype = dtype_in(words);
  Header header{dtype, words.is_big_endian() && info(dtype).bits > 8, shape_in(words, kIsStack)};
  if (words.whole(kExtendedBytes) < 0)
    throw InputError{"its MRC header is damaged: the extended header's size is negative"};
  skip_bytes(next, words.whole(kExtendedBytes));
  describe_axes(words, header);
  return header;
}

// Where the voxels lie along the columns, the rows or the sections that are written.
struct Spacing {
  Spacing(const Metadata& meta, const Dimension& dimension, const std::string& name) {
    const Coordinate* labels = dimension.coordinate.get();
    if (labels != nullptr && labels->text("units") == kAngstrom && !labels->values.empty())
      take(*labels);
    // What `meta` gives, or an unchanged input's.
    for (const std::string& fact : {"voxel_size_" + name, std::string{"voxel_size"}}) {
      if (!meta.facts.contains(fact)) continue;
      const double given = meta.number(fact).value_or(0);
      if (!(given > 0)) throw InputError{fact + " must be a positive number"};
      if (size > 0 && !by_origin) start *= given / size;
      size = given;
    }
    by_origin |= start != 0 && !(std::abs(start / size - std::round(start / size)) < 1e-4 &&
                                 std::abs(start / size) < 1e9);
  }

  void take(const Coordinate& labels) {
    const std::vector<long double>& at = labels.values;
    const long double step = at.size() > 1 ? (at.back() - at[0]) / (at.size() - 1) : 0;
    size = voxel_size(&labels);
    for (size_t k = 0; k < at.size() && size == 0; ++k) {
      if (!(std::abs(at[0] + k * step - at[k]) <= 1e-4 * std::abs(step))) return;
    }
    if (size == 0) size = static_cast<double>(std::abs(step));
    start = static_cast<double>(descends(labels) ? at.back() : at[0]);
    by_origin = labels.text("placed_by") == "origin";
  }

  double size = 0;
  double start = 0;
  bool by_origin = false;  // rather than by the number of its first voxel
};

// Any axis that still has its coordinate knows them all.
double cell_angle(std::span<const Dimension> dimensions, int opposite) {
  for (const Dimension& dimension : dimensions) {
    const Coordinate* labels = dimension.coordinate.get();
    if (labels != nullptr && labels->attributes.contains(kCellAngleNames[opposite]))
      return number_in(labels->attributes.at(kCellAngleNames[opposite])).value_or(90);
  }
  return 90;
}

class HeaderWriter {
 public:
  HeaderWriter(const ArrayInfo& array, int64_t frames, bool is_named_as_stack) {
    const Shape given = array.shape(frames);
    if (given.size() < 2 || given.size() > 4) {
      throw InputError{fmt::format(
          "an MRC file holds an image, a volume or a stack of either, not {}", shape_text(given))};
    }
    const Shape shape = concat(Shape(4 - given.size(), 1), given);
    std::array<Dimension, 3> dimensions;
    for (size_t k = 0; k < std::min<size_t>(3, given.size()); ++k)
      dimensions.at(k) = array.meta.axis(given.size() - 1 - k).dimension;
    const bool is_images =
        given.size() == 2 ||
        (given.size() == 3 && (is_named_as_stack || dimensions[2].name == "section"));
    const std::array sizes{shape[3], shape[2], times(shape[1], shape[0])};
    if (std::ranges::max(sizes) > INT32_MAX)
      throw InputError{"an MRC file's sizes have only 31 bits"};
    for (int k = 0; k < 3; ++k) set<i32>(kSizes + k, sizes.at(k));
    set<i32>(kMode, std::ranges::find(kModes, array.dtype, &std::pair<i32, DType>::second)->first);
    set<i32>(kSpaceGroup, is_images ? kImages : given.size() == 3 ? kVolume : kVolumes);
    set_cell(array.meta, dimensions, {shape[3], shape[2], is_images ? 1 : shape[1]}, is_images);
    // The standard's way to say that the statistics aren't known.
    set<f32>(kGreatest, -1);
    set<f32>(kMean, -2);
    set<f32>(kDeviation, -1);
    set<i32>(kVersion, 20141);
    bytes_.replace(4 * kSignature, 6, "MAP \x44\x44");
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <class T, class Given>
  void set(size_t word, Given value) {
    bytes_.replace(4 * word, 4, to_bytes(static_cast<T>(value)));
  }

  // Axes that are named x, y and z stay those, in whatever order they now are.
  void set_cell(const Metadata& meta, const std::array<Dimension, 3>& dimensions,
                const std::array<int64_t, 3>& counts, bool is_images) {
    std::array<int, 3> order{};
    for (int k = 0; k < 3; ++k)
      order.at(k) = static_cast<int>(std::ranges::find(kAxisNames, dimensions.at(k).name) -
                                     kAxisNames.begin());
    // Which they were in the input. An image's depth is the one that is left.
    std::array were{order[0], order[1], 3 - order[0] - order[1]};
    if (!std::ranges::is_permutation(were, std::array{0, 1, 2})) were = {0, 1, 2};
    if (!std::ranges::is_permutation(order, std::array{0, 1, 2})) order = {0, 1, 2};
    std::vector<Spacing> spacings;
    for (int k = 0; k < 3; ++k)
      spacings.emplace_back(meta, dimensions.at(k), kAxisNames.at(order.at(k)));
    if (spacings[2].size == 0 && is_images) spacings[2].size = spacings[0].size;
    const bool by_origin = std::ranges::any_of(spacings, &Spacing::by_origin);
    for (int k = 0; k < 3; ++k) {
      const Spacing& spacing = spacings[k];
      const int own = order.at(k);
      set<i32>(kAxisOrder + k, own + 1);
      set<i32>(kIntervals + own, counts.at(k));
      set<f32>(kCellLengths + own, spacing.size * static_cast<double>(counts.at(k)));
      set<f32>(kCellAngles + own, cell_angle(dimensions, were.at(k)));
      if (by_origin) {
        set<f32>(kOrigin + own, spacing.start);
      } else if (spacing.start != 0) {
        set<i32>(kStarts + k, std::round(spacing.start / spacing.size));
      }
    }
  }

  std::string bytes_ = std::string(kHeaderBytes, '\0');
};

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  require_length(file, array);
  const bool is_stack = lower_case(without_compression(file.name())).ends_with(".mrcs");
  const auto header = [=](int64_t frames, int64_t) {
    return HeaderWriter{array, frames, is_stack}.bytes();
  };
  header(array.frames.value_or(0), 1);  // which refuses what it can't hold
  return std::make_shared<BinarySink>(std::move(file), array, mode, header);
}

// Programs disagree about the sign of bytes, so unsigned ones are widened, as by mrcfile.
DType written_as(DType dtype) {
  using enum DType;
  if (dtype == boolean) return int8;
  if (dtype == bfloat16) return float32;
  if (info(dtype).widened == uint8) return uint16;
  if (std::ranges::count(std::array{int8, int16, uint16, float16, float32, complex64}, dtype) > 0)
    return dtype;
  throw InputError{fmt::format(
      "an MRC file can't hold {}; set dtype to int8, int16, uint16, float16, float32 or complex64",
      name_of(dtype))};
}

bool keeps(const std::string& name) {
  return name == "voxel_size" || name == "voxel_size_x" || name == "voxel_size_y" ||
         name == "voxel_size_z";
}

}  // namespace

Format mrc_format() {
  return {"mrc", {".mrc", ".map"}, read_header<false>, written_as, make_sink, keeps};
}

// Only its name tells a stack of one from an image.
Format mrcs_format() {
  return {"mrcs", {".mrcs"}, read_header<true>, written_as, make_sink, keeps};
}

}  // namespace flowrun
