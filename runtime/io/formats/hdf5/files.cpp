#include "runtime/io/formats/hdf5/files.hpp"

#include <fcntl.h>

#include <deque>
#include <set>
#include <sstream>

#include "runtime/io/formats/hdf5/chunk_address.hpp"

namespace flowrun::hdf5 {
namespace {

namespace fs = std::filesystem;

std::deque<std::string> split(const std::string& text, char separator) {
  std::deque<std::string> parts;
  std::istringstream stream{text};
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// A prefix may start with the folder of the file that names the other.
fs::path prefix_from(const char* variable, const fs::path& parent) {
  constexpr std::string_view kOrigin = "${ORIGIN}";
  std::string prefix = setting(variable);
  if (!prefix.starts_with(kOrigin)) return prefix;
  return fs::absolute(parent).parent_path().native() + "/" + prefix.substr(kOrigin.size());
}

// For an external link or a virtual dataset's source; "" if there is none.
std::string find_file(fs::path name, const fs::path& parent, const char* variable) {
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(std::exchange(name, name.filename()));
  for (const std::string& folder : split(setting(variable), ':')) places.push_back(folder / name);
  if (!setting(variable).empty()) places.push_back(prefix_from(variable, parent) / name);
  places.insert(places.end(), {parent.parent_path() / name, name});
  std::error_code absent;
  places.push_back(fs::canonical(parent, absent).parent_path() / name);
  const auto found = std::ranges::find_if(
      places, [&](const fs::path& place) { return fs::exists(place, absent); });
  return found == places.end() ? "" : *found;
}

// From one of the library's calls that give a text's length when they have no room.
template <class Get>
std::string text_from(Get get) {
  std::string text(checked(get(nullptr, 0)), '\0');
  checked(get(text.data(), text.size() + 1));
  return text;
}

template <class Action>
auto in_file(const std::string& path, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError{fmt::format("in '{}', {}", path, error.what())};
  }
}

// In a source's name, %b stands for the number of a block and %% for itself.
std::string with_block(const std::string& pattern, int64_t block) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escape = pattern[at] == '%';
    if (is_escape) ++at;
    name += is_escape && pattern[at] == 'b' ? std::to_string(block) : pattern.substr(at, 1);
  }
  return name;
}

// Of the file and the dataset.
std::pair<std::string, std::string> names_in_mapping(const Id& creation, size_t k) {
  return {text_from([&](char* to, size_t size) {
            return FLOWRUN_H5(Pget_virtual_filename)(creation, k, to, size);
          }),
          text_from([&](char* to, size_t size) {
            return FLOWRUN_H5(Pget_virtual_dsetname)(creation, k, to, size);
          })};
}

class Behind {
 public:
  // `needed` is the least shape that the dataset must have.
  void add(const Target& dataset, const Shape& needed = {}) {
    const std::string& name = dataset.name;
    const FileVersion& version = dataset.holder->input.version();
    const Key key{version.device, version.inode, name};
    if (open_.contains(key)) throw InputError{fmt::format("{} is its own source", name)};
    if (dataset.trail.size() > 1 || !shapes_.contains(key))
      std::ranges::copy(dataset.trail, std::back_inserter(files));
    if (!shapes_.contains(key)) {
      open_.insert(key);
      shapes_[key] = add_storage(dataset.holder->input.path(), dataset.object);
      open_.erase(key);
    }
    const Shape& shape = shapes_[key];
    if (needed.size() == shape.size() && !std::ranges::equal(shape, needed, std::greater_equal{})) {
      throw InputError{fmt::format("{} has the shape {}, and the virtual dataset needs {}", name,
                                   shape_text(shape), shape_text(needed))};
    }
  }

  std::vector<Reached> files;

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::string>;

  // Returns the dataset's shape, unless that follows from its sources.
  Shape add_storage(const std::string& path, const Id& dataset) {
    const Id creation{FLOWRUN_H5(Dget_create_plist)(dataset)};
    if (FLOWRUN_H5(Pget_layout)(creation) == H5D_VIRTUAL) {
      size_t count = 0;
      checked(FLOWRUN_H5(Pget_virtual_count)(creation, &count));
      for (size_t k = 0; k < count; ++k) add_mapping(path, creation, k);
      return {};
    }
    Shape shape = shape_of(Id{FLOWRUN_H5(Dget_space)(dataset)});
    const int count = FLOWRUN_H5(Pget_external_count)(creation);
    if (count <= 0) return shape;
    int64_t left =
        times(elements(shape), FLOWRUN_H5(Tget_size)(Id{FLOWRUN_H5(Dget_type)(dataset)}));
    for (int k = 0; k < count && left > 0; ++k) left -= add_external(path, creation, k, left);
    return shape;
  }

  // Returns how many of the bytes that are left lie there.
  int64_t add_external(const std::string& path, const Id& creation, int k, int64_t left) {
    std::string name(PATH_MAX, '\0');
    off_t offset = 0;
    hsize_t room = 0;
    checked(FLOWRUN_H5(Pget_external)(creation, k, name.size() - 1, name.data(), &offset, &room));
    const File file = File::open(prefix_from("HDF5_EXTFILE_PREFIX", path) / name.c_str(), O_RDONLY);
    const auto bytes = static_cast<int64_t>(std::min<hsize_t>(room, left));
    InputFile input{file.name(), FileVersion::of(file)};
    if (offset > file.size() - bytes)
      throw InputError{fmt::format("its external storage '{}' is truncated", file.name())};
    input.allow_appending(file, {offset, offset + bytes});
    files.push_back({std::move(input)});
    return bytes;
  }

  void add_mapping(const std::string& path, const Id& creation, size_t k) {
    const auto [file, dataset] = names_in_mapping(creation, k);
    const hid_t selection = FLOWRUN_H5(Pget_virtual_srcspace)(creation, k);  // fails if it is empty
    const Shape needed = selection < 0 ? Shape{} : extent_of(Id{selection});
    const auto add_block = [&](int64_t block) {
      const std::optional<Target> found = source_of_mapping(path, creation, k, block);
      if (found) in_file(found->trail[0].file.path(), [&] { add(*found, needed); });
      return found.has_value();
    };
    // A numbered series ends at its first gap, which would silently lose the rest.
    constexpr int64_t kWidestGap = 100;
    const bool is_series = with_block(file + dataset, 0) != with_block(file + dataset, 1);
    int64_t block = 0;
    while ((is_series || block == 0) && add_block(block)) ++block;
    bool has_gap = block == 0;
    for (int64_t later = 1; is_series && !has_gap && later <= kWidestGap; ++later)
      has_gap = add_block(block + later);
    if (!has_gap) return;
    throw InputError{fmt::format("its virtual dataset's source, {} in '{}', is missing",
                                 with_block(dataset, block),
                                 file == "." ? path : with_block(file, block))};
  }

  // None if the selection takes whatever there is.
  static Shape extent_of(const Id& selection) {
    if (FLOWRUN_H5(Sget_select_type)(selection) != H5S_SEL_HYPERSLABS) return {};
    std::array<hsize_t, H5S_MAX_RANK> first{};
    std::array<hsize_t, H5S_MAX_RANK> last{};
    if (FLOWRUN_H5(Sget_select_bounds)(selection, first.data(), last.data()) < 0) return {};
    Shape extent(checked(FLOWRUN_H5(Sget_simple_extent_ndims)(selection)));
    for (size_t k = 0; k < extent.size(); ++k) extent[k] = last[k] < kMaxElements ? last[k] + 1 : 0;
    return extent;
  }

  std::set<Key> open_;
  std::map<Key, Shape> shapes_;
};

// Only a file that needs it is opened for SWMR, under which the library takes damage for a write in
// progress and waits.
Id open_with_library(const std::string& path, bool as_swmr) {
  constexpr unsigned kSwmrRead = 0x40;
  const hid_t access = addressing_access(path);
  errno = 0;
  const hid_t file = FLOWRUN_H5(Fopen)(path.c_str(), as_swmr ? kSwmrRead : 0, access);
  if (file < 0 && errno == EWOULDBLOCK)
    throw InputError{"another program has it open for writing, and not in SWMR mode"};
  return Id{file};
}

}  // namespace

OpenFile::OpenFile(const std::string& path, bool as_swmr)
    : file{File::open(path, O_RDONLY)},
      input{path, FileVersion::of(file)},
      superblock{require_superblock(file)},
      id{open_with_library(path, as_swmr || superblock.has_swmr_writer)} {}

std::optional<Target> follow_links(SharedFile file, const std::string& name) {
  constexpr int kMostLinks = 16;
  std::vector<Reached> trail{{file->input, file->superblock.has_swmr_writer}};
  std::string group;
  int links = 0;
  for (std::deque<std::string> parts = split(name, '/'); !parts.empty();) {
    const std::string part = parts.front();
    parts.pop_front();
    if (part == ".") continue;
    const std::string here = group + "/" + part;
    if (links > kMostLinks || FLOWRUN_H5(Lexists)(file->id, here.c_str(), H5P_DEFAULT) == 0) {
      if (trail.size() == 1) return {};
      throw InputError{
          fmt::format("{} links to {} in '{}', which is missing", name, here, file->input.path())};
    }
    H5L_info_t link{};
    checked(FLOWRUN_H5(Lget_info)(file->id, here.c_str(), &link, H5P_DEFAULT));
    if (link.type == H5L_TYPE_HARD) {
      group = here;
      continue;
    }
    ++links;
    std::string value(link.u.val_size, '\0');
    checked(FLOWRUN_H5(Lget_val)(file->id, here.c_str(), value.data(), value.size(), H5P_DEFAULT));
    const char* target = value.c_str();
    if (link.type != H5L_TYPE_SOFT) {
      const char* other = nullptr;
      checked(FLOWRUN_H5(Lunpack_elink_val)(value.data(), value.size(), nullptr, &other, &target));
      const std::string found = find_file(other, file->input.path(), "HDF5_EXT_PREFIX");
      if (found.empty())
        throw InputError{fmt::format("{} links to '{}', which is missing", here, other)};
      file = in_file(found, [&] { return std::make_shared<OpenFile>(found); });
      trail.push_back({file->input, file->superblock.has_swmr_writer});
    }
    if (link.type != H5L_TYPE_SOFT || *target == '/') group.clear();
    const std::deque<std::string> more = split(target, '/');
    parts.insert(parts.begin(), more.begin(), more.end());
  }
  if (group.empty()) group = "/";
  trail.back().dataset = group;
  return Target{std::move(trail), file, group, open_object(file->id, group)};
}

Id open_object(const Id& file, const std::string& name) {
  try {
    return Id{FLOWRUN_H5(Oopen)(file, name.c_str(), H5P_DEFAULT)};
  } catch (const InputError& error) {
    throw InputError{
        fmt::format("HDF5 {}.{} can't open {}, which is damaged or was written in a later "
                    "version's format ({})",
                    H5_VERS_MAJOR, H5_VERS_MINOR, name, error.what())};
  }
}

std::optional<Target> source_of_mapping(const std::string& path, const Id& creation, size_t mapping,
                                        int64_t block) {
  const auto names = names_in_mapping(creation, mapping);
  const std::string source =
      names.first == "." ? path
                         : find_file(with_block(names.first, block), path, "HDF5_VDS_PREFIX");
  if (source.empty()) return std::nullopt;
  return in_file(source, [&] {
    return follow_links(std::make_shared<OpenFile>(source), with_block(names.second, block));
  });
}

std::vector<Reached> with_files_behind(const Target& dataset) {
  Behind behind;
  behind.add(dataset);
  return std::move(behind.files);
}

std::vector<Link> links_in(const Id& file) {
  std::vector<Link> links;
  const H5L_iterate_t add = [](hid_t, const char* name, const H5L_info_t* link, void* all) {
    static_cast<std::vector<Link>*>(all)->push_back(
        {std::string{"/"} + name, link->type == H5L_TYPE_HARD});
    return 0;
  };
  checked(FLOWRUN_H5(Lvisit)(file, H5_INDEX_NAME, H5_ITER_INC, add, &links));
  return links;
}

}  // namespace flowrun::hdf5
